-- Mistral Small 3 and Ministral 3: Mistral, whose queries may grow with the position.
local blocks, llama, residual = require "blocks", require "llama", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

local function qkv(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  if layer.query_growth == 0 then return q, k, v end
  local spans = to_float(positions() // layer.rope_original_context)
  return q * (log(spans + 1) * layer.query_growth + 1), k, v
end

local function query_growth(config) return rotary.parameters(config).llama_4_scaling_beta end

local function yarn_divisor_weight(config)
  local stated = rotary.parameters(config)
  return stated.mscale and stated.mscale_all_dim
end

local function yarn_amplitude(m)
  local divisor = rotary.yarn_amplitude(m.rope_factor, m.yarn_divisor_weight)
  return rotary.yarn_amplitude(m.rope_factor) / divisor
end

return architecture {
  name = "mistral3",
  classes = { "Mistral3ForConditionalGeneration", "Ministral3ForCausalLM" },
  extends = { llama },
  settings = {
    query_growth = setting.number("attention.temperature_scale", query_growth, 0),
    yarn_divisor_weight =
      setting.number("rope.scaling.yarn_log_multiplier", yarn_divisor_weight, 0),
  },
  defaults = { yarn_amplitude = yarn_amplitude },

  forward = residual.pre_norm(self_attention.with(qkv), blocks.gated_mlp),
}
