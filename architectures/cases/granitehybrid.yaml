GraniteMoeHybridForCausalLM:
  base: {num_hidden_layers: 3, layer_types: [mamba, attention, mamba], num_key_value_heads: 2,
         intermediate_size: 24, shared_intermediate_size: 40, num_local_experts: 4,
         mamba_n_heads: 4, mamba_d_state: 16, mamba_chunk_size: 64, position_embedding_type: nope,
         embedding_multiplier: 3.0, attention_multiplier: 0.2, residual_multiplier: 0.5,
         logits_scaling: 2.0, tie_word_embeddings: true,
         then_set: {layer_types: [mamba, attention, mamba]}}
  dense: {num_local_experts: 0, num_experts_per_tok: 0, intermediate_size: 40, mamba_n_groups: 2}
  attention_only:
    {layer_types: [attention, attention, attention], position_embedding_type: rope,
     num_local_experts: 0, num_experts_per_tok: 0, intermediate_size: 40,
     then_set: {layer_types: [attention, attention, attention]}}
