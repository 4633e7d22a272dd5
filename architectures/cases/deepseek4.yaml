DeepseekV4ForCausalLM:
  base: {num_hidden_layers: 3, compress_ratios: [0, 4, 128], num_hash_layers: 1, head_dim: 32,
         qk_rope_head_dim: 8, q_lora_rank: 24, moe_intermediate_size: 32, n_routed_experts: 4,
         num_experts_per_tok: 2, sliding_window: 20, o_groups: 2, o_lora_rank: 16, swiglu_limit: 1.0,
         index_n_heads: 16, index_head_dim: 16, index_topk: 12, gguf: false}
  published:
    gguf: [llama_cpp_deepseek.v4]
    then_set: {compress_ratios: [0, 4, 128, 0], num_hash_layers: 1, qk_rope_head_dim: 8,
               rope_scaling: {type: yarn, factor: 8, original_max_position_embeddings: 64}}
    then_drop: [rope_parameters, layer_types, mlp_layer_types, compress_rates, partial_rotary_factor]
