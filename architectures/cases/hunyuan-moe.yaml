HunYuanMoEV1ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 8, num_experts: 4, moe_topk: [2, 2],
     then_set: {moe_intermediate_size: [48, 48], num_shared_expert: [1, 1]}}
