FalconH1ForCausalLM:
  base: {intermediate_size: 48, num_key_value_heads: 2, head_dim: 16, mamba_d_ssm: 48,
         mamba_n_heads: 4, mamba_d_state: 16, mamba_chunk_size: 64, mamba_norm_before_gate: false,
         lm_head_multiplier: 0.7, embedding_multiplier: 3.0, mlp_multipliers: [1.3, 0.6],
         key_multiplier: 0.8, attention_in_multiplier: 1.2, attention_out_multiplier: 0.9,
         ssm_multipliers: [0.7, 0.8, 0.9, 1.1, 1.2], ssm_in_multiplier: 1.1, ssm_out_multiplier: 0.5}
  normed: {mamba_rms_norm: true, mamba_n_groups: 2}
  tied: {tie_word_embeddings: true, mamba_rms_norm: true, mamba_norm_before_gate: true, gguf: false}
