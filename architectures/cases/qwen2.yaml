Qwen2ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2}
  window: {use_sliding_window: true, sliding_window: 20, max_window_layers: 1, gguf: false}
  old:
    {tie_word_embeddings: true, then_set: {rope_theta: 500.0, rope_scaling: {type: yarn,
     factor: 4.0, original_max_position_embeddings: 64}, sliding_window: 8},
     then_drop: [rope_parameters, layer_types]}
Qwen2Model: {like: Qwen2ForCausalLM}
LlavaQwen2ForCausalLM: {like: Qwen2ForCausalLM}
Qwen2ForSequenceClassification: {like: Qwen2ForCausalLM}
