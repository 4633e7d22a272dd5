Olmo2ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2}
Olmo3ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, num_hidden_layers: 4, sliding_window: 20}
  old_yarn:
    {then_set: {rope_theta: 500000.0, rope_scaling: {rope_type: yarn, factor: 8.0,
     attention_factor: 1.2, original_max_position_embeddings: 64}}, then_drop: [rope_parameters]}
