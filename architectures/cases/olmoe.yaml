OlmoeForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, num_experts: 4, num_experts_per_tok: 2}
  clamped: {clip_qkv: 1.0, norm_topk_prob: true, gguf: false}
