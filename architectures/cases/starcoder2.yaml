Starcoder2ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2}
  window: {sliding_window: 20, gguf: false}
