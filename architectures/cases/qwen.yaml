QWenLMHeadModel:
  base:
    {reading: llama_kin, intermediate_size: 96, seq_length: 512, layer_norm_epsilon: 1.0e-6,
     rotary_emb_base: 500, rotary_pct: 1.0}
