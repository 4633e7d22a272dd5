AfmoeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_experts: 4,
     num_experts_per_tok: 2, moe_intermediate_size: 24, route_scale: 2.5, mup_enabled: true,
     sliding_window: 20, num_hidden_layers: 4}
  unscaled:
    {mup_enabled: false, num_hidden_layers: 2, global_attn_every_n_layers: 2,
     then_drop: [layer_types], gguf: false}
