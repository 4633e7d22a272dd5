Gemma3ForCausalLM:
  base: &text
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, query_pre_attn_scalar: 16,
     sliding_window: 20, num_hidden_layers: 6}
  old:
    {num_hidden_layers: 2, query_pre_attn_scalar: 9, final_logit_softcapping: 3.0,
     then_set: {sliding_window_pattern: 2, rope_theta: 500.0, rope_local_base_freq: 50.0,
     rope_scaling: {rope_type: linear, factor: 8.0}},
     then_drop: [rope_parameters, layer_types, _sliding_window_pattern], gguf: false}
Gemma3ForConditionalGeneration:
  base:
    {text_config: {<<: *text, rope_parameters: {sliding_attention: {rope_type: default,
     rope_theta: 50.0}, full_attention: {rope_type: linear, factor: 8.0, rope_theta: 500.0}}},
     vision_config: {hidden_size: 16, intermediate_size: 16, num_hidden_layers: 1,
     num_attention_heads: 2, image_size: 8, patch_size: 4}, mm_tokens_per_image: 4}
Gemma3TextModel:
  like: Gemma3ForCausalLM
  both_ways: &both_ways
    use_bidirectional_attention: true
    loads_as: gemma-embedding
    gguf: true
    files:
      modules.json:
        - &pooling {path: 1_Pooling, type: sentence_transformers.models.Pooling}
        - &normalize {path: 4_Normalize, type: sentence_transformers.models.Normalize}
      1_Pooling/config.json: &mean {pooling_mode_mean_tokens: true}
  dense:
    <<: *both_ways
    gguf: false
    sample: true
    files:
      modules.json:
        - *pooling
        - {path: 2_Dense, type: sentence_transformers.models.Dense}
        - {path: 3_Dense, type: sentence_transformers.models.Dense}
        - *normalize
      1_Pooling/config.json: *mean
      2_Dense/config.json:
        {in_features: 32, out_features: 64, bias: false, activation_function: torch.nn.Identity}
      3_Dense/config.json:
        {in_features: 64, out_features: 24, bias: true, activation_function: torch.nn.Tanh}
