PhimoeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, num_local_experts: 4, attention_bias: true,
     lm_head_bias: true, sliding_window: 20, original_max_position_embeddings: 512, gguf: false}
  longrope:
    {router_jitter_noise: 0.2, rope_parameters: {rope_type: longrope, rope_theta: 500.0,
     short_factor: [1.0, 1.1, 1.2, 1.3], long_factor: [1.5, 2.0, 4.0, 8.0], short_mscale: 1.2,
     long_mscale: 1.2, original_max_position_embeddings: 512}}
PhiMoEForCausalLM: {like: PhimoeForCausalLM, base: {gguf: true}}
