-- Hy3: Qwen3's attention with DeepSeek-V3's experts.
local configs, decoder, mixture = require "configs", require "decoder", require "mixture"
local residual, rotary = require "residual", require "rotary"
local self_attention = require "self_attention"

local function shared(name) return { "mlp.shared_mlp." .. name, "mlp.shared_experts." .. name } end

return architecture {
  name = "hy_v3",
  classes = { "HYV3ForCausalLM" },
  extends = { decoder, rotary.full, mixture.scored },
  settings = {
    shared_width = setting.integer("expert_shared_feed_forward_length",
      configs.shared_width("moe_intermediate_size", "num_shared_experts"), false),
    share_scale =
      setting.number("expert_weights_scale", configs.or_else("router_scaling_factor", 2.826), 1),
  },
  defaults = { eps = 1e-5, head_size = 128, rope_base = 11158840, normalises_shares = true },
  requires = { route_norm = true, qk_norm = true, moe_router_use_sigmoid = true },
  tensors = {
    ffn_gate_inp = { "mlp.router.gate", "mlp.gate" },
    exp_probs_b = { "mlp.expert_bias", "mlp.e_score_correction_bias", bare = true },
    ffn_gate_shexp = shared "gate_proj",
    ffn_up_shexp = shared "up_proj",
    ffn_down_shexp = shared "down_proj",
  },

  forward = residual.pre_norm(self_attention.head_normed, mixture.dense_or_chosen),
}
