T5ForConditionalGeneration:
  real_weights: [google/flan-t5-small]
  base: {d_kv: 16, d_ff: 48, num_decoder_layers: 2, decoder_start_token_id: 0}
  deeper: {num_decoder_layers: 3, relative_attention_max_distance: 20, gguf: false}
  flan: {feed_forward_proj: gated-gelu, tie_word_embeddings: false, gguf: false}
MT5ForConditionalGeneration:
  base: {d_kv: 16, d_ff: 48, num_decoder_layers: 3, decoder_start_token_id: 0, gguf: false}
T5WithLMHeadModel: {like: T5ForConditionalGeneration}
