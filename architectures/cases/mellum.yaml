MellumForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_experts: 4,
     num_experts_per_tok: 2, moe_intermediate_size: 24, sliding_window: 20,
     layer_types: [sliding_attention, full_attention], rope_parameters: {full_attention:
     {rope_type: yarn, rope_theta: 500.0, factor: 8.0, original_max_position_embeddings: 64},
     sliding_attention: {rope_type: default, rope_theta: 50.0}}}
