GlmForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 8, rms_norm_eps: 1.0e-5}
  edge: {partial_rotary_factor: 1.0, attention_bias: false, tie_word_embeddings: true}
