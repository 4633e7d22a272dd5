Qwen3MoeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_experts: 4,
     num_experts_per_tok: 2, moe_intermediate_size: 24, norm_topk_prob: true}
  mixed:
    {use_sliding_window: true, sliding_window: 20, max_window_layers: 1, norm_topk_prob: false,
     mlp_only_layers: [0], gguf: false}
