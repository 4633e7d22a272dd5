-- Hunyuan-A13B: Hunyuan with routed experts and a shared one.
local blocks, hunyuan, mixture = require "blocks", require "hunyuan-dense", require "mixture"

local function feed_forward(layer, x)
  return mixture.routed(layer, x) + blocks.gated_mlp(layer, x, "_shexp")
end

return architecture {
  name = "hunyuan-moe",
  classes = { "HunYuanMoEV1ForCausalLM" },
  extends = { hunyuan, mixture.family },
  settings = {
    experts_used = setting.count("expert_used_count", "moe_topk"),
    shared_experts = setting.count("expert_shared_count", "num_shared_expert", 1),
    shared_width = setting.count("expert_shared_feed_forward_length", "intermediate_size"),
    feed_forward = function() return feed_forward end,
  },
  tensors = {
    ffn_gate_inp = "mlp.gate.wg",
    ffn_gate_shexp = "mlp.shared_mlp.gate_proj",
    ffn_up_shexp = "mlp.shared_mlp.up_proj",
    ffn_down_shexp = "mlp.shared_mlp.down_proj",
  },
}
