StableLmForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, use_qkv_bias: true}
  parallel: {use_parallel_residual: true}
  head_norms: {use_parallel_residual: true, qk_layernorm: true, gguf: false}
