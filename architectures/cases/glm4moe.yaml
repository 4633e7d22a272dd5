Glm4MoeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, n_routed_experts: 8,
     num_experts_per_tok: 2, moe_intermediate_size: 24, routed_scaling_factor: 2.5,
     attention_bias: true, use_qk_norm: true}
  groups: {use_qk_norm: false, n_group: 4, topk_group: 2, norm_topk_prob: false}
SolarOpenForCausalLM:
  base:
    {num_key_value_heads: 2, head_dim: 16, n_routed_experts: 4, num_experts_per_tok: 2,
     moe_intermediate_size: 24, partial_rotary_factor: 1.0}
