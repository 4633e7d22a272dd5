LagunaForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_experts: 4,
     num_experts_per_tok: 2, moe_intermediate_size: 24, shared_expert_intermediate_size: 16,
     moe_routed_scaling_factor: 2.5, sliding_window: 20, num_attention_heads_per_layer: [4, 6],
     layer_types: [full_attention, sliding_attention], rope_parameters: {full_attention:
     {rope_type: yarn, rope_theta: 500.0, factor: 8.0, original_max_position_embeddings: 64,
     partial_rotary_factor: 0.5}, sliding_attention: {rope_type: default, rope_theta: 50.0,
     partial_rotary_factor: 1.0}}}
  element_gate:
    {gating: per-element, layer_types: [full_attention, full_attention],
     then_set: {sliding_window: 0}}
