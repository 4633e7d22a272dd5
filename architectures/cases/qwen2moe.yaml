Qwen2MoeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, num_experts: 4, num_experts_per_tok: 2,
     moe_intermediate_size: 24, shared_expert_intermediate_size: 16}
  mixed:
    {use_sliding_window: true, sliding_window: 20, norm_topk_prob: true, mlp_only_layers: [0],
     then_drop: [layer_types], gguf: false}
