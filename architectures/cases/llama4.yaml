Llama4ForCausalLM:
  base: &text
    {intermediate_size: 24, intermediate_size_mlp: 48, num_key_value_heads: 2, head_dim: 16,
     num_local_experts: 4, num_hidden_layers: 4, interleave_moe_layer_step: 2}
  chunks: {attention_chunk_size: 24, floor_scale: 16, use_qk_norm: false, gguf: false}
Llama4ForConditionalGeneration:
  base:
    {text_config: {<<: *text, rope_parameters: {rope_type: llama3, rope_theta: 500.0, factor: 16.0,
     original_max_position_embeddings: 64, low_freq_factor: 1.0, high_freq_factor: 4.0}},
     vision_config: {hidden_size: 16, intermediate_size: 64, num_hidden_layers: 1,
     num_attention_heads: 2, image_size: 8, patch_size: 2, vision_output_dim: 16,
     projector_input_dim: 16, projector_output_dim: 16}}
