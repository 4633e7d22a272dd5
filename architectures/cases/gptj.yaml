GPTJForCausalLM:
  base: {rotary_dim: 4, gguf: false}
  whole: {rotary_dim: 8}
