StableLmForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, use_qkv_bias: true}
  parallel: {use_parallel_residual: true}
  head_norms: {use_parallel_residual: true, qk_layernorm: true, gguf: false}
StableLMEpochForCausalLM:
  like: StableLmForCausalLM
  base:
    {then_set: {rope_pct: 0.25, norm_eps: 1.0e-5},
     then_drop: [rope_parameters, partial_rotary_factor, layer_norm_eps]}
