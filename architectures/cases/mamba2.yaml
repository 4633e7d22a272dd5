Mamba2ForCausalLM:
  base: {num_heads: 4, head_dim: 16, state_size: 16, n_groups: 2, chunk_size: 64,
         then_set: {time_step_limit: [0.0, .inf]}}
  limited: {n_groups: 1, use_bias: true, time_step_limit: [0.02, 0.5], then_set: {}, gguf: false}
