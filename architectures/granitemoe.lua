-- GraniteMoE: Granite with routed experts in place of the MLP, and in some models a shared one.
local blocks, granite = require "blocks", require "granite"
local mixture, views = require "mixture", require "views"

local function feed_forward(layer, x)
  local routed = mixture.routed(layer, x)
  return layer:has "ffn_down_shexp" and routed + blocks.gated_mlp(layer, x, "_shexp") or routed
end

return architecture {
  name = "granitemoe",
  classes = { "GraniteMoeForCausalLM", "GraniteMoeSharedForCausalLM" },
  extends = { granite, mixture.family },
  settings = { feed_forward = function() return feed_forward end },
  tensors = {
    ffn_gate_shexp = { "shared_mlp.input_linear", view = views.half(0) },
    ffn_up_shexp = { "shared_mlp.input_linear", view = views.half(1) },
    ffn_down_shexp = "shared_mlp.output_linear",
  },
}
