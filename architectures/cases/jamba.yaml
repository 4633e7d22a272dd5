JambaForCausalLM:
  base: {num_hidden_layers: 3, intermediate_size: 48, num_key_value_heads: 2, num_experts: 4,
         attn_layer_period: 2, attn_layer_offset: 1, use_mamba_kernels: false}
  dense: {num_experts: 1, num_experts_per_tok: 1, tie_word_embeddings: true, mamba_dt_rank: 5}
