ZambaForCausalLM:
  base: {num_hidden_layers: 4, layers_block_type: [mamba, hybrid, mamba, hybrid],
         intermediate_size: 48, num_key_value_heads: 4, use_mamba_kernels: false, gguf: [zyphra.zamba]}
