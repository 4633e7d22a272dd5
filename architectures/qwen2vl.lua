-- The language model of Qwen2-VL and Qwen2.5-VL, which on text computes what Qwen2 does.
local qwen2 = require "qwen2"

return architecture {
  name = "qwen2vl",
  classes = { "Qwen2VLForConditionalGeneration", "Qwen2_5_VLForConditionalGeneration" },
  extends = { qwen2 },
  defaults = { eps = 1e-5, rope_base = 1e6 },
}
