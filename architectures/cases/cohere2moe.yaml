Cohere2MoeForCausalLM:
  base:
    {intermediate_size: 24, prefix_dense_intermediate_size: 48, num_key_value_heads: 2, head_dim: 16,
     num_experts: 4, num_hidden_layers: 3, first_k_dense_replace: 1, sliding_window_pattern: 2,
     sliding_window: 20, logit_scale: 0.5, expert_selection_fn: sigmoid, norm_topk_prob: false,
     rms_norm_eps: 1.0e-6}
  shared:
    {expert_selection_fn: softmax, norm_topk_prob: true, num_shared_experts: 2, rms_norm_eps: null}
