ZayaForCausalLM:
  base: {num_hidden_layers: 3, num_key_value_heads: 2, head_dim: 16, moe_intermediate_size: 24,
         num_experts: 4, router_hidden_size: 12, gguf: [zyphra.zaya]}
  sliding: {layer_types: [hybrid_sliding, hybrid, hybrid_sliding], sliding_window: 21}
  legacy: {reading: zaya_legacy, gguf: false}
  legacy_sliding: {reading: zaya_legacy, layer_types: [hybrid_sliding, hybrid, hybrid_sliding],
                   sliding_window: 21, gguf: false}
