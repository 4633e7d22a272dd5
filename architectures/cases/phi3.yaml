Phi3ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, sliding_window: 20}
  longrope:
    {then_set: {rope_theta: 500.0, rope_scaling: {type: longrope, short_factor: [1.0, 1.1, 1.2,
     1.3], long_factor: [1.5, 2.0, 4.0, 8.0]}, original_max_position_embeddings: 64},
     then_drop: [rope_parameters]}
  partial: {rope_parameters: {rope_type: default, rope_theta: 500.0, partial_rotary_factor: 0.75}}
