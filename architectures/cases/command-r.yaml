CohereForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, logit_scale: 0.5}
  head_norms: {use_qk_norm: true}
