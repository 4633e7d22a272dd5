MllamaForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, num_hidden_layers: 3,
     cross_attention_layers: [1], gguf: false}
