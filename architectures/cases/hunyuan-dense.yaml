HunYuanDenseV1ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, tie_word_embeddings: true,
     max_position_embeddings: 32768, then_set: {use_qk_norm: true, rope_theta: 10000.0,
     rope_scaling: {type: dynamic, alpha: 1000.0, factor: 1.0}}, then_drop: [rope_parameters]}
