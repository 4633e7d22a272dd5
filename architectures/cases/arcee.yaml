ArceeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, rope_parameters: {rope_type: yarn,
     rope_theta: 500.0, factor: 8.0, original_max_position_embeddings: 64}}
