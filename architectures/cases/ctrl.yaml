CTRLLMHeadModel:
  base: {dff: 48, gguf: false}
