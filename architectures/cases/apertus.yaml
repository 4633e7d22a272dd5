ApertusForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, rope_parameters: {rope_type: llama3,
     rope_theta: 500.0, original_max_position_embeddings: 64, factor: 8.0, low_freq_factor: 1.0,
     high_freq_factor: 4.0}}
