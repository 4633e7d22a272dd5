GemmaForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 1, head_dim: 16, then_set: {hidden_act: gelu}}
GemmaModel: {like: GemmaForCausalLM}
