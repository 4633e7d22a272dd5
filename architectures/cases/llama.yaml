LlamaForCausalLM:
  real_weights: [HuggingFaceTB/SmolLM2-135M-Instruct]
  base: {intermediate_size: 48, num_key_value_heads: 2}
  bfloat16: {saved_as: bfloat16}
  biased: {head_dim: 16, attention_bias: true, mlp_bias: true, tie_word_embeddings: true}
  gelu: {hidden_act: gelu, gguf: false}
  old_linear:
    {then_set: {rope_theta: 500.0, rope_scaling: {type: linear, factor: 4.0}, sliding_window: 8},
     then_drop: [rope_parameters]}
  old_llama3:
    {head_dim: 16, then_set: {rope_theta: 500.0, rope_scaling: {rope_type: llama3,
     original_max_position_embeddings: 64, factor: 8.0, low_freq_factor: 1.0,
     high_freq_factor: 4.0}}, then_drop: [rope_parameters]}
  old_dynamic:
    {then_set: {rope_theta: 500.0, rope_scaling: {type: dynamic, factor: 2.0}},
     then_drop: [rope_parameters]}
  llama3:
    {rope_parameters: {rope_type: llama3, rope_theta: 500.0, original_max_position_embeddings: 64,
     factor: 8.0, low_freq_factor: 1.0, high_freq_factor: 4.0}}
  yarn:
    {head_dim: 16, rope_parameters: {rope_type: yarn, rope_theta: 500.0, factor: 8.0, beta_fast: 8,
     original_max_position_embeddings: 64}}
  yarn_amplitude:
    {rope_parameters: {rope_type: yarn, rope_theta: 500.0, factor: 8.0, attention_factor: 1.5,
     original_max_position_embeddings: 64}}
  yarn_weighted:
    {head_dim: 16, rope_parameters: {rope_type: yarn, rope_theta: 500.0, factor: 8.0, mscale: 2,
     mscale_all_dim: 1, truncate: false, original_max_position_embeddings: 64}, gguf: false}
  longrope:
    {rope_parameters: {rope_type: longrope, rope_theta: 500.0, factor: 8.0, short_factor: [1.0, 1.1,
     1.2, 1.3], long_factor: [1.5, 2.0, 4.0, 8.0], original_max_position_embeddings: 64},
     gguf: false}
MistralForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16}
  window: {sliding_window: 20, gguf: false, sample: true}
MixtralForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, num_local_experts: 4, num_experts_per_tok: 2}
LLaMAForCausalLM: {like: LlamaForCausalLM}
LlamaModel: {like: LlamaForCausalLM}
MistralModel: {like: MistralForCausalLM}
MinistralForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, sliding_window: 20,
     layer_types: [full_attention, sliding_attention], gguf: false}
LlavaForConditionalGeneration:
  base: &llava
    {text_config: {model_type: llama, intermediate_size: 48, num_key_value_heads: 2},
     vision_config: {model_type: clip_vision_model, hidden_size: 16, intermediate_size: 16,
     num_hidden_layers: 1, num_attention_heads: 2, image_size: 8, patch_size: 4}}
LlavaNextForConditionalGeneration:
  base:
    {<<: *llava, text_config: {model_type: mistral, intermediate_size: 48, num_key_value_heads: 2,
     sliding_window: 20}, gguf: false}
LlavaLlamaForCausalLM: {like: LlamaForCausalLM}
LlamaForSequenceClassification: {like: LlamaForCausalLM}
