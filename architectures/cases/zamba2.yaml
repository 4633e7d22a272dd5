Zamba2ForCausalLM:
  base:
    {num_hidden_layers: 5, layers_block_type: [mamba, hybrid, hybrid, mamba, hybrid],
     n_mamba_heads: 4, adapter_rank: 4, gguf: [zyphra.zamba2_merged, zyphra.zamba2_partly_shared]}
  adapted: {num_mem_blocks: 2, use_shared_attention_adapter: true, use_mem_rope: true}
  wide_state: {mamba_d_state: 128, mamba_ngroups: 2, time_step_min: 0.05, gguf: false}
  untied: {tie_word_embeddings: false, add_bias_linear: true, num_key_value_heads: 4, gguf: false}
  long: {use_mem_rope: true, use_long_context: true, gguf: false}
