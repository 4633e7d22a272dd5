DeepseekV3ForCausalLM:
  base: &base
    {intermediate_size: 48, moe_intermediate_size: 16, num_key_value_heads: 4, kv_lora_rank: 16,
     q_lora_rank: 24, qk_rope_head_dim: 8, qk_nope_head_dim: 12, v_head_dim: 10,
     first_k_dense_replace: 1, n_routed_experts: 8, num_experts_per_tok: 3, n_group: 4,
     topk_group: 2}
  yarn:
    then_set: {rope_theta: 500.0, rope_scaling: {type: yarn, factor: 8, mscale: 1.0,
               mscale_all_dim: 1.0, original_max_position_embeddings: 64}}
    then_drop: [rope_parameters]
  blocks_of_32: {kv_lora_rank: 32, q_lora_rank: 32, qk_nope_head_dim: 32, sample: true, gguf: false}
  halves: {rope_interleave: false, attention_bias: true, norm_topk_prob: false, gguf: false}
DeepseekV2ForCausalLM:
  base: {<<: *base, topk_method: group_limited_greedy, routed_scaling_factor: 4.0}
  lite:
    {q_lora_rank: null, topk_method: greedy, n_group: 1, topk_group: 1,
     gguf: [llama.cpp, llama_cpp_deepseek.v2_first_form],
     rope_parameters: {rope_type: yarn, rope_theta: 500.0, factor: 8.0, mscale: 0.707,
                       mscale_all_dim: 0.707, original_max_position_embeddings: 64}}
Glm4MoeLiteForCausalLM:
  base: {<<: *base, n_group: 1, topk_group: 1}
