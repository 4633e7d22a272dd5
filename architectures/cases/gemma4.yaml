Gemma4ForCausalLM:
  base: &small
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 8, global_head_dim: 16,
     sliding_window: 20, num_hidden_layers: 4, num_kv_shared_layers: 2, use_double_wide_mlp: true,
     vocab_size_per_layer_input: 96, hidden_size_per_layer_input: 8, final_logit_softcapping: 3.0,
     layer_types: [sliding_attention, full_attention, sliding_attention, full_attention]}
  experts:
    {num_hidden_layers: 2, layer_types: [sliding_attention, full_attention],
     num_kv_shared_layers: 0, hidden_size_per_layer_input: 0, attention_k_eq_v: true,
     num_global_key_value_heads: 1, enable_moe_block: true, num_experts: 4, top_k_experts: 2,
     moe_intermediate_size: 24, then_set: {global_head_dim: 16, num_global_key_value_heads: 1},
     then_drop: [per_layer_config]}
Gemma4ForConditionalGeneration:
  base:
    {text_config: {<<: *small, use_bidirectional_attention: vision}, vision_config: {hidden_size: 16,
     intermediate_size: 16, num_hidden_layers: 1, num_attention_heads: 2, num_key_value_heads: 2,
     head_dim: 8, patch_size: 2, position_embedding_size: 8}}
Gemma4UnifiedForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 8, global_head_dim: 16,
     sliding_window: 20, attention_k_eq_v: true, num_global_key_value_heads: 1, gguf: false}
Gemma4UnifiedForConditionalGeneration:
  base:
    {text_config: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 8, global_head_dim: 16,
     sliding_window: 20, attention_k_eq_v: true, num_global_key_value_heads: 1,
     moe_intermediate_size: null}, vision_config: {patch_size: 2, mm_embed_dim: 16,
     mm_posemb_size: 8, output_proj_dims: 16}}
