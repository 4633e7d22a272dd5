GptOssForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_local_experts: 4,
     num_experts_per_tok: 2, sliding_window: 20, rope_parameters: {rope_type: yarn,
     rope_theta: 500.0, factor: 8.0, truncate: false, original_max_position_embeddings: 64}}
  clamped: {swiglu_limit: 0.5, intermediate_size: 64, gguf: false}
