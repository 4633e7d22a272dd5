InklingForCausalLM:
  base:
    {num_hidden_layers: 3, num_key_value_heads: 1, head_dim: 16, swa_num_attention_heads: 4,
     swa_num_key_value_heads: 2, swa_head_dim: 16, sliding_window_size: 20, d_rel: 4, rel_extent: 30,
     local_layer_ids: [0, 2], dense_mlp_idx: 1, intermediate_size: 48, moe_intermediate_size: 24,
     n_routed_experts: 4, num_experts_per_tok: 2, route_scale: 2.0, logits_mup_width_multiplier: 1.5,
     log_scaling_n_floor: 50, unpadded_vocab_size: 90, gguf: [inkling.convert]}
InklingForConditionalGeneration:
  base:
    text_config: {num_hidden_layers: 2, num_key_value_heads: 2, head_dim: 16, swa_head_dim: 16,
                  swa_num_attention_heads: 4, swa_num_key_value_heads: 4, sliding_window_size: 20,
                  d_rel: 4, dense_mlp_idx: 1, intermediate_size: 48, moe_intermediate_size: 24,
                  n_routed_experts: 4, num_experts_per_tok: 2, logits_mup_width_multiplier: 1.5}
    vision_config: {patch_size: 2, temporal_patch_size: 2, num_hidden_layers: 3, hidden_size: 16}
    gguf: false
