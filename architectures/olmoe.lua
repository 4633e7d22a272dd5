-- OLMoE: a mixture of experts, with one norm of all queries and one of all keys.
local decoder, mixture, residual = require "decoder", require "mixture", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

local function qkv(layer, x)
  return self_attention.clamped(layer, self_attention.jointly_normed_qkv(layer, x))
end

return architecture {
  name = "olmoe",
  classes = { "OlmoeForCausalLM", "OlmoeModel" },
  extends = { decoder, rotary.full, mixture.family, self_attention.clamping },
  settings = {
    normalises_shares = setting.flag("myna.normalises_shares", "norm_topk_prob", false),
  },
  defaults = { eps = 1e-5 },

  forward = residual.pre_norm(self_attention.with(qkv), mixture.routed),
}
