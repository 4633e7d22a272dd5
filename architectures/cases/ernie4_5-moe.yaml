Ernie4_5_MoeForCausalLM:
  base:
    {intermediate_size: 48, num_key_value_heads: 2, moe_num_experts: 4, moe_k: 2,
     moe_intermediate_size: 24}
  unshared: {moe_num_shared_experts: 0, tie_word_embeddings: false}
