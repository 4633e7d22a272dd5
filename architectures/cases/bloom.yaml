BloomForCausalLM:
  base: {hidden_size: 48, num_attention_heads: 6}
  normed: {apply_residual_connection_post_layernorm: true, gguf: false}
BloomModel: {like: BloomForCausalLM}
