-- Mellum 2: Qwen3-MoE whose sliding layers have a RoPE of their own.
local configs, qwen3moe, windows = require "configs", require "qwen3moe", require "windows"
local sliding_rotary = require "sliding_rotary"

return architecture {
  name = "mellum",
  classes = { "MellumForCausalLM" },
  extends = { qwen3moe, windows.flagged(function() return false end), sliding_rotary.own_base },
  settings = {
    normalises_shares =
      setting.flag("myna.normalises_shares", configs.or_else("norm_topk_prob", true), true),
  },
  defaults = { head_size = 128, rope_base = 500000, sliding_rope_base = 10000 },
  ignores = { "use_sliding_window" },
}
