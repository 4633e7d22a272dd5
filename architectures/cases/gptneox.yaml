GPTNeoXForCausalLM:
  base:
    {then_set: {rotary_pct: 0.5, rotary_emb_base: 500, hidden_act: gelu_fast},
     then_drop: [rope_parameters], gguf: false}
  converted: {then_set: {rotary_pct: 0.5, rotary_emb_base: 10000}, gguf: true}
  serial: {use_parallel_residual: false, attention_bias: false}
GPTNeoXModel: {like: GPTNeoXForCausalLM}
