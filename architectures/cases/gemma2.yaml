Gemma2ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, query_pre_attn_scalar: 16,
     sliding_window: 20, attn_logit_softcapping: 2.0, final_logit_softcapping: 3.0,
     then_set: {hidden_act: gelu_pytorch_tanh}, then_drop: [layer_types]}
  uncapped:
    {query_pre_attn_scalar: 9, attn_logit_softcapping: null, final_logit_softcapping: null,
     gguf: false}
Gemma2Model: {like: Gemma2ForCausalLM}
