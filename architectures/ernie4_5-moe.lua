-- ERNIE 4.5 MoE: experts chosen by their softmax plus a bias, and shared ones.
local ernie4_5, mixture, residual = require "ernie4_5", require "mixture", require "residual"
local configs, self_attention = require "configs", require "self_attention"

return architecture {
  name = "ernie4_5-moe",
  classes = { "Ernie4_5_MoeForCausalLM" },
  extends = { ernie4_5, mixture.scored },
  settings = {
    expert_count = setting.count("expert_count", "moe_num_experts"),
    experts_used = setting.count("expert_used_count", "moe_k"),
    shared_experts = setting.integer("expert_shared_count", "moe_num_shared_experts", 0),
    shared_width = setting.integer("expert_shared_feed_forward_length",
      configs.shared_width("moe_intermediate_size", "moe_num_shared_experts"), false),
    dense_layers = setting.integer("leading_dense_block_count", "moe_layer_start_index", 1),
    expert_layer_step = setting.count("interleave_moe_layer_step", "moe_layer_interval"),
    normalises_shares = true,
  },
  defaults = { scoring = 1, expert_layer_step = 1 },
  tensors = {
    exp_probs_b = {
      bias = {
        "mlp.moe_statics.e_score_correction_bias", "mlp.gate.moe_statics.e_score_correction_bias",
      },
    },
  },
  skips = { "model.mtp_*" },

  forward = residual.pre_norm(self_attention.plain, mixture.dense_or_chosen),
}
