HyperCLOVAXForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, embedding_multiplier: 3.0,
     attention_multiplier: 0.2, residual_multiplier: 0.5, logits_scaling: 0.5, gguf: false}
  no_post_norms: {use_post_norm: false}
