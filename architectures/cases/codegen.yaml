CodeGenForCausalLM:
  base: {rotary_dim: 4, hidden_size: 64, num_attention_heads: 8, gguf: [classic.codegen]}
  tied: {tie_word_embeddings: true}
