BartForCausalLM:
  base: &sizes {decoder_layers: 2, decoder_attention_heads: 2, decoder_ffn_dim: 48, gguf: false}
MBartForCausalLM: {base: {<<: *sizes, scale_embedding: true, tie_word_embeddings: false}}
MarianForCausalLM: {base: {<<: *sizes, scale_embedding: true, activation_function: swish}}
BlenderbotForCausalLM: {base: *sizes}
PegasusForCausalLM: {base: *sizes}
WhisperForCausalLM: {base: {<<: *sizes, max_target_positions: 512, decoder_start_token_id: 1}}
XGLMForCausalLM: {base: {ffn_dim: 48, gguf: false}}
BioGptForCausalLM: {base: {intermediate_size: 48, gguf: false}}
