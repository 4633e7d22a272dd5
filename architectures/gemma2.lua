-- Gemma 2: a norm on both sides of each branch, caps on the scores and logits, and a window in
-- every other layer.
local configs, gemma_parts = require "configs", require "gemma_parts"
local self_attention, windows = require "self_attention", require "windows"

local function cap(key, usual) return setting.number(key, configs.nullable(key, usual), usual) end

return architecture {
  name = "gemma2",
  classes = { "Gemma2ForCausalLM", "Gemma2Model" },
  extends = {
    gemma_parts.family, windows.periodic(2), gemma_parts.score_divisor(46),
    gemma_parts.sandwich_plus_one,
  },
  settings = {
    attention_cap = cap("attn_logit_softcapping", 50),
    logit_cap = cap("final_logit_softcapping", 30),
  },
  defaults = { sliding_window = 4096 },

  forward = gemma_parts.forward(self_attention.plain),
}
