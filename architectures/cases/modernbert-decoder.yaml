ModernBertDecoderForCausalLM:
  base: {intermediate_size: 48, local_attention: 40, cls_token_id: 1, sep_token_id: 2, gguf: false}
