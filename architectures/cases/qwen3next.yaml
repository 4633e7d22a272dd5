Qwen3NextForCausalLM:
  base: {num_hidden_layers: 4, intermediate_size: 48, num_key_value_heads: 2, head_dim: 16,
         linear_num_key_heads: 2, linear_num_value_heads: 6, linear_key_head_dim: 8,
         linear_value_head_dim: 12, num_experts: 4, num_experts_per_tok: 2,
         moe_intermediate_size: 24, shared_expert_intermediate_size: 40}
  mixed: {mlp_only_layers: [1], norm_topk_prob: false, gguf: false}
