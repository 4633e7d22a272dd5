Cohere2ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, logit_scale: 0.5, num_hidden_layers: 4,
     sliding_window: 20, then_set: {rotary_pct: 1.0, sliding_window_pattern: 4},
     then_drop: [layer_types]}
