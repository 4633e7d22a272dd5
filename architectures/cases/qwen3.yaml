Qwen3ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16}
  window:
    {use_sliding_window: true, sliding_window: 20, max_window_layers: 1, attention_bias: true,
     gguf: false}
Qwen3Model: {like: Qwen3ForCausalLM}
