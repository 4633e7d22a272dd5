-- Qwen3.5: gated delta rule in three layers of four, and gated attention in the fourth.
local blocks, decoder = require "blocks", require "decoder"
local delta_net, repeated, rotary = require "delta_net", require "repeated_block", require "rotary"

local function block(layer, x)
  x = x + delta_net.mix(layer, rms_norm(x, layer.attn_norm, layer.eps))
  return x + blocks.gated_mlp(layer, rms_norm(x, layer.post_attention_norm, layer.eps))
end

return architecture {
  name = "qwen35",
  classes = {
    "Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration", "Qwen35ForCausalLM", "Qwen3_5Model",
  },
  variants = { clef = function(m) return m:has "hidden_norm" end }, -- See decisions/clef.lua.
  extends = { decoder, rotary.partial, delta_net.family, repeated(block) },
  defaults = { rope_sections = { 11, 11, 10, 0 } },
}
