NanoChatForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, final_logit_softcapping: 3.0, gguf: false}
