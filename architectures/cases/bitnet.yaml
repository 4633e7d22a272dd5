# llama.cpp's converter rounds the weights, so its file is another model.
BitNetForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, tie_word_embeddings: true, gguf: false}
