GPTBigCodeForCausalLM:
  base: {}
  heads: {multi_query: false, gguf: false}
