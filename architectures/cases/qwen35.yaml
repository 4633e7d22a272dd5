Qwen3_5ForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, num_hidden_layers: 4,
     linear_num_key_heads: 2, linear_num_value_heads: 6, linear_key_head_dim: 8,
     linear_value_head_dim: 12}
  even: {linear_num_value_heads: 2}
Qwen3_5ForConditionalGeneration:
  base:
    {text_config: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16,
     num_hidden_layers: 4, linear_num_key_heads: 2, linear_num_value_heads: 6,
     linear_key_head_dim: 8, linear_value_head_dim: 12}, vision_config: {depth: 1, hidden_size: 16,
     intermediate_size: 16, num_heads: 2}}
