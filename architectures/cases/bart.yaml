BartForConditionalGeneration:
  base: &sizes
    {decoder_layers: 3, decoder_attention_heads: 2, encoder_ffn_dim: 40, decoder_ffn_dim: 48,
     decoder_start_token_id: 2, gguf: false}
  untied: {tie_word_embeddings: false}
MBartForConditionalGeneration: {base: {<<: *sizes, scale_embedding: true}}
MarianMTModel:
  base: {<<: *sizes, scale_embedding: true, activation_function: swish}
  two_vocabularies: {share_encoder_decoder_embeddings: false}
M2M100ForConditionalGeneration: {base: {<<: *sizes, pad_token_id: 1}}
PegasusForConditionalGeneration: {base: {<<: *sizes, activation_function: relu}}
BlenderbotForConditionalGeneration: {base: *sizes}
BartModel: {like: BartForConditionalGeneration, real_weights: [facebook/bart-base]}
