GPTJForCausalLM:
  base: {rotary_dim: 4, gguf: [classic.gptj]}
  whole: {rotary_dim: 8}
