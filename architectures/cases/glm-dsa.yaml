GlmMoeDsaForCausalLM:
  base: {intermediate_size: 48, moe_intermediate_size: 16, num_key_value_heads: 4, kv_lora_rank: 16,
         q_lora_rank: 24, qk_rope_head_dim: 8, qk_nope_head_dim: 12, v_head_dim: 10,
         first_k_dense_replace: 1, n_routed_experts: 4, num_experts_per_tok: 2, n_group: 1,
         topk_group: 1, index_topk: 40, index_head_dim: 16, index_n_heads: 16}
  shared: {num_hidden_layers: 3, indexer_types: [full, shared, full]}
