MptForCausalLM:
  base: {hidden_size: 48, num_attention_heads: 6, attn_config: {clip_qkv: 1.0}, gguf: false}
  scaled: {attn_config: {softmax_scale: 0.2}}
MPTForCausalLM: {like: MptForCausalLM, base: {gguf: true}}
