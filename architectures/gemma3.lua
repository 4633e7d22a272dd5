-- Gemma 3: Gemma 2 with normed heads in place of the caps. Five layers in six slide, with a RoPE
-- base of their own. EmbeddingGemma reads both ways.
local configs, gemma_parts = require "configs", require "gemma_parts"
local self_attention, sliding_rotary = require "self_attention", require "sliding_rotary"
local windows = require "windows"

local function is_causal(config)
  if config.use_bidirectional_attention then return false end
end

-- Read both ways, a window reaches half as far to each side.
local function window(layer)
  return layer.slides and layer.sliding_window // (layer["attention.causal"] and 1 or 2) or 0
end

return architecture {
  name = "gemma3",
  classes = {
    "Gemma3ForCausalLM", "Gemma3ForConditionalGeneration", "Gemma3Model", "Gemma3TextModel",
  },
  variants = { ["gemma-embedding"] = function(m) return not m["attention.causal"] end },
  extends = {
    gemma_parts.family, windows.periodic(6), sliding_rotary.own_base, gemma_parts.score_divisor(62),
    gemma_parts.sandwich_plus_one,
    gemma_parts.norms_plus_one {
      attn_q_norm = "self_attn.q_norm", attn_k_norm = "self_attn.k_norm",
    },
  },
  settings = {
    sliding_window =
      setting.integer("attention.sliding_window", configs.nullable("sliding_window", 4096), 0),
    window = window,
    gguf_name = setting.text("/general.architecture", false, false),
    ["attention.causal"] = setting.flag("attention.causal", is_causal,
      function(m) return m.gguf_name ~= "gemma-embedding" end),
  },
  requires = { is_causal = true },
  defaults = { context_length = 131072, rope_base = 1e6, sliding_rope_base = 1e4 },

  forward = gemma_parts.forward(self_attention.head_normed),
}
