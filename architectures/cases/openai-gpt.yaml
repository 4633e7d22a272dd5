OpenAIGPTLMHeadModel:
  base: {gguf: false}
