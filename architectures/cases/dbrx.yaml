DbrxForCausalLM:
  base:
    {d_model: 32, attn_config: {clip_qkv: 1.0, kv_n_heads: 2, rope_theta: 500.0},
     ffn_config: {ffn_hidden_size: 48, moe_num_experts: 4, moe_top_k: 2},
     rope_parameters: {rope_type: default, rope_theta: 500.0}}
