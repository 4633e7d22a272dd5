GPTNeoForCausalLM:
  real_weights: [EleutherAI/gpt-neo-125m]
  base: {attention_types: [[[global, local], 1]], window_size: 20, gguf: [classic.gptneo]}
  local_first: {attention_types: [[[local, global], 1]], intermediate_size: 40, gguf: false}
