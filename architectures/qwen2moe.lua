-- Qwen1.5-MoE and Qwen2-MoE: Qwen2 with routed experts and a gated shared one.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local residual, rotary, windows = require "residual", require "rotary", require "windows"
local self_attention = require "self_attention"

local function slides(index, config)
  return index % 2 == 0 and index < (config.max_window_layers or 28)
end

local function feed_forward(layer, x)
  if layer:has "ffn_down" then return blocks.gated_mlp(layer, x) end
  return mixture.routed(layer, x) + mixture.gated_shared(layer, x)
end

return architecture {
  name = "qwen2moe",
  classes = { "Qwen2MoeForCausalLM", "Qwen2MoEForCausalLM" },
  extends = { decoder, rotary.full, mixture.family, windows.everywhere(windows.if_used(slides)) },
  settings = {
    normalises_shares = setting.flag("myna.normalises_shares", "norm_topk_prob", false),
  },

  forward = residual.pre_norm(self_attention.plain, feed_forward),
}
