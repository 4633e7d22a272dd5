Plamo3ForCausalLM:
  base: {reading: plamo3, model_type: plamo3, num_hidden_layers: 3, num_key_value_heads: 2,
         head_dim: 16, intermediate_size: 48, window_size: 20, sliding_window_pattern: 2,
         rope_theta: 5000, rope_local_theta: 200, rms_norm_eps: 1.0e-6, rope_scaling_factor: 1}
  first: {rope_scaling_factor: null, gguf: false}
  stretched: {rope_scaling_factor: 8, initial_context_length: 64, scale_embedding: true, gguf: false}
