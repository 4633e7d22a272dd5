ExaoneForCausalLM:
  base:
    {reading: llama_kin, intermediate_size: 48, num_key_value_heads: 2, rope_theta: 500.0,
     layer_norm_epsilon: 1.0e-5, activation_function: silu, then_set: {num_layers: 2},
     then_drop: [num_hidden_layers]}
