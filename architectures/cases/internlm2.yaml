InternLM2ForCausalLM:
  base:
    {reading: llama_kin, intermediate_size: 48, num_key_value_heads: 2, rope_theta: 500.0,
     rms_norm_eps: 1.0e-5, rope_scaling: {type: dynamic, factor: 2.0}}
