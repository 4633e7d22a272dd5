MuseGlimmerForConditionalGeneration:
  base:
    {text_config: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, sliding_window: 20},
     vision_config: {hidden_size: 16, intermediate_size: 16, num_hidden_layers: 1,
     num_attention_heads: 2, patch_size: 2}, out_hidden_size: 64, projector_hidden_size: 16}
