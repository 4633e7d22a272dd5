Qwen3ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16}
  window:
    {use_sliding_window: true, sliding_window: 20, max_window_layers: 1, attention_bias: true,
     gguf: false}
  embedder:
    files:
      modules.json:
        - {path: "", type: sentence_transformers.models.Transformer}
        - {path: 1_Pooling, type: sentence_transformers.models.Pooling}
        - {path: 2_Normalize, type: sentence_transformers.models.Normalize}
      1_Pooling/config.json: {pooling_mode_mean_tokens: false, pooling_mode_lasttoken: true}
Qwen3Model: {like: Qwen3ForCausalLM}
Qwen3ForSequenceClassification: {like: Qwen3ForCausalLM}
