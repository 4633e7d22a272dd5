Lfm2ForCausalLM:
  base: {num_hidden_layers: 3, full_attn_idxs: [1], num_key_value_heads: 2, intermediate_size: 64,
         block_multiple_of: 16}
  biased: {conv_bias: true, conv_L_cache: 4, block_auto_adjust_ff_dim: false, gguf: false,
           tie_word_embeddings: false}
Lfm2Model: {like: Lfm2ForCausalLM}
