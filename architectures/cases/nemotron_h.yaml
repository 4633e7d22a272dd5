NemotronHForCausalLM:
  base: {num_hidden_layers: 4, hybrid_override_pattern: "M*-M", num_key_value_heads: 2, head_dim: 16,
         intermediate_size: 48, mamba_num_heads: 4, mamba_head_dim: 32, ssm_state_size: 16,
         n_groups: 2, chunk_size: 64, use_mamba_kernels: false,
         then_set: {hybrid_override_pattern: "M*-M", num_hidden_layers: 4},
         then_drop: [layers_block_type, layer_types, num_experts_per_tok, model_type]}
  experts:
    {hybrid_override_pattern: "ME*E", n_routed_experts: 4, moe_intermediate_size: 24,
     moe_shared_expert_intermediate_size: 40, routed_scaling_factor: 2.5, sample: true,
     then_set: {hybrid_override_pattern: "ME*E", num_hidden_layers: 4},
     then_drop: [layers_block_type, layer_types]}
  latent:
    {hybrid_override_pattern: "ME*E", n_routed_experts: 4, moe_intermediate_size: 24,
     moe_shared_expert_intermediate_size: 40, moe_latent_size: 16, then_drop: [],
     then_set: {layers_block_type: [mamba, moe, attention, moe], num_hidden_layers: 4}}
