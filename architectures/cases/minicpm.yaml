MiniCPMForCausalLM:
  base:
    {reading: llama_kin, intermediate_size: 48, num_key_value_heads: 2, rope_theta: 500.0,
     rms_norm_eps: 1.0e-5, scale_emb: 3, scale_depth: 0.7, dim_model_base: 16}
