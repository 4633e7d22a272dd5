NemotronForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2}
  wide_heads: {head_dim: 16, gguf: false}
