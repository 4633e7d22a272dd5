PhiForCausalLM:
  base: {intermediate_size: 48}
  normed: {num_key_value_heads: 2, qk_layernorm: true, gguf: false}
