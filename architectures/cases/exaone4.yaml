Exaone4ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, sliding_window: 20, sliding_window_pattern: 2}
  no_window:
    {sliding_window: null, layer_types: [full_attention, full_attention], rope_parameters:
     {rope_type: llama3, rope_theta: 500.0, original_max_position_embeddings: 64, factor: 16.0,
     low_freq_factor: 1.0, high_freq_factor: 4.0}}
