MiniMaxM2ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_local_experts: 4,
     num_experts_per_tok: 2, then_set: {rotary_dim: 8, rope_theta: 500.0, use_qk_norm: true,
     scoring_func: sigmoid}, then_drop: [rope_parameters]}
