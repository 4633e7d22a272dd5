HYV3ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_experts: 4,
     num_experts_per_tok: 2, moe_intermediate_size: 24}
