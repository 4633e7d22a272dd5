Ministral3ForCausalLM:
  base: &text
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, rope_parameters: {rope_type: yarn,
     rope_theta: 500.0, factor: 8.0, original_max_position_embeddings: 64, mscale: 1.0,
     mscale_all_dim: 1.0, llama_4_scaling_beta: 0.1}}
Mistral3ForConditionalGeneration:
  base:
    {text_config: {model_type: mistral, intermediate_size: 48, num_key_value_heads: 2, head_dim: 16,
     sliding_window: null}, vision_config: {model_type: pixtral, hidden_size: 16, head_dim: 8,
     intermediate_size: 16, num_hidden_layers: 1, num_attention_heads: 2, image_size: 8,
     patch_size: 4}, tie_word_embeddings: false}
  ministral: {text_config: {<<: *text, model_type: ministral3}, tie_word_embeddings: true}
