Lfm2MoeForCausalLM:
  base: {num_hidden_layers: 3, layer_types: [conv, full_attention, conv], num_key_value_heads: 2,
         intermediate_size: 48, moe_intermediate_size: 24, num_experts: 4, num_experts_per_tok: 2,
         num_dense_layers: 1}
  plain: {use_expert_bias: false, norm_topk_prob: false, routed_scaling_factor: 1.5, gguf: false}
