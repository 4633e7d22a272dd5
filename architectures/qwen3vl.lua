-- The language model of Qwen3-VL, which on text computes what Qwen3 does.
local qwen3 = require "qwen3"

return architecture {
  name = "qwen3vl",
  classes = { "Qwen3VLForConditionalGeneration" },
  extends = { qwen3 },
  defaults = { rope_base = 500000 },
}
