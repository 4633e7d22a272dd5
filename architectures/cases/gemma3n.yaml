Gemma3nForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, sliding_window: 20,
     num_hidden_layers: 4, num_kv_shared_layers: 2, vocab_size_per_layer_input: 96,
     hidden_size_per_layer_input: 8, laurel_rank: 4,
     activation_sparsity_pattern: [0.95, 0.6, 0.0, 0.0],
     layer_types: [sliding_attention, full_attention, sliding_attention, full_attention]}
