-- Qwen3.5-MoE: Qwen3.5 with routed experts and a gated shared expert in place of the MLP.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local delta_net, repeated, rotary = require "delta_net", require "repeated_block", require "rotary"

local function block(layer, x)
  x = x + delta_net.mix(layer, rms_norm(x, layer.attn_norm, layer.eps))
  local normed = rms_norm(x, layer.post_attention_norm, layer.eps)
  return x + (layer:has "ffn_down" and blocks.gated_mlp(layer, normed)
    or mixture.routed(layer, normed) + mixture.gated_shared(layer, normed))
end

return architecture {
  name = "qwen35moe",
  classes = {
    "Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration", "Qwen3_5MoEForCausalLM",
  },
  extends = { decoder, rotary.partial, delta_net.family, mixture.family, repeated(block) },
  defaults = { rope_sections = { 11, 11, 10, 0 } },
}
