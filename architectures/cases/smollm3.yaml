SmolLM3ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, num_hidden_layers: 4}
  window:
    {num_hidden_layers: 2, no_rope_layers: [0, 1], use_sliding_window: true, sliding_window: 20,
     gguf: false}
