OPTForCausalLM:
  base: {ffn_dim: 48, gguf: [classic.opt]}
  projected: {word_embed_proj_dim: 16, do_layer_norm_before: false, gguf: false}
  bare:
    {activation_function: gelu, enable_bias: false, layer_norm_elementwise_affine: false,
     _remove_final_layer_norm: true, gguf: false}
