GPT2LMHeadModel:
  real_weights: [openai-community/gpt2]
  base: {n_ctx: 512}
  untied: {tie_word_embeddings: false, n_inner: 40}
  scales:
    {scale_attn_weights: false, scale_attn_by_inverse_layer_idx: true, activation_function: relu,
     gguf: false}
GPT2Model: {like: GPT2LMHeadModel}
