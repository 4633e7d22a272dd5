-- Gemma 3: Gemma 2 with normed heads in place of the caps. Five layers in six slide, with a RoPE
-- base of their own.
local configs, gemma_parts = require "configs", require "gemma_parts"
local self_attention, sliding_rotary = require "self_attention", require "sliding_rotary"
local windows = require "windows"

return architecture {
  name = "gemma3",
  classes = {
    "Gemma3ForCausalLM", "Gemma3ForConditionalGeneration", "Gemma3Model", "Gemma3TextModel",
  },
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
  },
  defaults = { context_length = 131072, rope_base = 1e6, sliding_rope_base = 1e4 },

  forward = gemma_parts.forward(self_attention.head_normed),
}
