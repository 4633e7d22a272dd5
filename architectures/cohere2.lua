-- Command R7B and Command A: Command R in which three layers of four slide. The fourth has no
-- positions.
local command_r, sliding_rotary = require "command-r", require "sliding_rotary"
local windows = require "windows"

return architecture {
  name = "cohere2",
  classes = { "Cohere2ForCausalLM", "Cohere2Model" },
  extends = { command_r, windows.periodic(4), sliding_rotary.only_sliding },
  defaults = { rope_base = 10000, sliding_window = 4096 },
}
