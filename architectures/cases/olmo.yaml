OlmoForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, clip_qkv: 1.0}
  tied: {clip_qkv: null, tie_word_embeddings: true}
