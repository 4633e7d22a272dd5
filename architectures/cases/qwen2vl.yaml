Qwen2_5_VLForConditionalGeneration:
  base:
    text_config: &text
      {intermediate_size: 48, num_key_value_heads: 2, rope_parameters: {rope_type: default,
       rope_theta: 500.0, mrope_section: [2, 1, 1]}}
    vision_config:
      {depth: 1, hidden_size: 16, intermediate_size: 16, num_heads: 2, out_hidden_size: 32,
       patch_size: 2}
Qwen2VLForConditionalGeneration:
  base:
    {text_config: *text, tie_word_embeddings: true, vision_config: {depth: 1, embed_dim: 16,
     hidden_size: 32, num_heads: 2, patch_size: 2}}
