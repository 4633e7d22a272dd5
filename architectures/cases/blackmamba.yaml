BlackMamba:
  base: {reading: blackmamba, num_layers: 4, mamba_moe_layers: [r, "4", r, "4"], ffn_hidden_size: 48,
         expansion_factor: 2, state_size: 16, conv_dimension: 4, gguf: [zyphra.blackmamba],
         then_drop: [architectures, num_hidden_layers, num_attention_heads]}
