# transformers saves the experts turned, and llama.cpp's converter takes only the published form.
Qwen3VLMoeForConditionalGeneration:
  base:
    {text_config: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_experts: 4,
     num_experts_per_tok: 2, moe_intermediate_size: 24, rope_parameters: {rope_type: default,
     rope_theta: 500.0, mrope_section: [4, 2, 2]}}, vision_config: {depth: 1, hidden_size: 16,
     intermediate_size: 16, num_heads: 2, out_hidden_size: 32, patch_size: 2,
     num_position_embeddings: 4, deepstack_visual_indexes: [0]}, gguf: false}
