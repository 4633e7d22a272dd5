Ernie4_5ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16}
