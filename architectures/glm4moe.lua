-- GLM-4.5 to 4.7, and Solar Open: grouped-query attention with DeepSeek-V3's experts.
local decoder, mixture, residual = require "decoder", require "mixture", require "residual"
local draft_head, rotary = require "draft_head", require "rotary"
local self_attention = require "self_attention"

local function attend(layer, x)
  return (layer.normalises_heads and self_attention.head_normed or self_attention.plain)(layer, x)
end

local function draft_block(layer, x)
  x = x + attend(layer, rms_norm(x, layer.attn_norm, layer.eps))
  return x + mixture.dense_or_chosen(layer, rms_norm(x, layer.ffn_norm, layer.eps))
end

return architecture {
  name = "glm4moe",
  classes = { "Glm4MoeForCausalLM", "SolarOpenForCausalLM" },
  extends = { decoder, rotary.partial, mixture.scored, draft_head.family },
  settings = {
    is_solar =
      setting.flag(false, function(config) return config.model_type == "solar_open" end, false),
    normalises_heads = setting.flag(false, "use_qk_norm",
      function(m) return m:layer(0):has "attn_q_norm" end),
  },
  defaults = {
    eps = 1e-5, normalises_shares = true,
    rope_fraction = function(m) return m.is_solar and 1 or 0.5 end,
  },
  tensors = { ffn_norm = { "post_attention_layernorm", gguf = "post_attention_norm" } },

  forward = residual.pre_norm(attend, mixture.dense_or_chosen),
  draft = draft_head.around(draft_block),
}
