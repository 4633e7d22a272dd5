-- The language model of Qwen3-VL-MoE, which on text computes what Qwen3-MoE does.
local configs, qwen3moe, views = require "configs", require "qwen3moe", require "views"

-- Published experts are [inputs, outputs], and some versions of transformers save them turned.
local function stack(name, view)
  return function(find, layer)
    local fused, tensor = find "mlp.experts.gate_up_proj", find("mlp.experts." .. name)
    if not (fused and tensor) then return nil end
    local down = find "mlp.experts.down_proj"
    local is_turned = down and down:size(1) == layer.width and fused:size(2) == layer.width
    tensor = is_turned and tensor or tensor:transpose()
    return view and view(tensor) or tensor
  end
end

return architecture {
  name = "qwen3vlmoe",
  classes = { "Qwen3VLMoeForConditionalGeneration" },
  extends = { qwen3moe },
  settings = {
    normalises_shares =
      setting.flag("myna.normalises_shares", configs.or_else("norm_topk_prob", true), true),
  },
  defaults = { rope_base = 500000 },
  tensors = {
    ffn_gate_exps = stack("gate_up_proj", views.half(0)),
    ffn_up_exps = stack("gate_up_proj", views.half(1)),
    ffn_down_exps = stack "down_proj",
  },
}
