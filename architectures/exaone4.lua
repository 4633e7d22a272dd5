-- EXAONE 4: normed heads, and norms after each branch. Where three layers in four slide, the
-- fourth has no positions.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local residual, rotary, windows = require "residual", require "rotary", require "windows"
local self_attention, sliding_rotary = require "self_attention", require "sliding_rotary"

-- The pattern is a period, or letters such as "LLLG".
local function slides(index, config)
  local pattern = config.sliding_window_pattern or 4
  if type(pattern) == "number" then return pattern > 0 and (index + 1) % pattern ~= 0 end
  return pattern:byte(index % #pattern + 1) == ("L"):byte()
end

return architecture {
  name = "exaone4",
  classes = { "Exaone4ForCausalLM" },
  extends = {
    decoder, rotary.full, windows.flagged(slides), sliding_rotary.only_sliding,
    residual.outer_norms,
  },
  settings = {
    sliding_window =
      setting.integer("attention.sliding_window", configs.nullable("sliding_window", 4096), 0),
  },
  defaults = { eps = 1e-5, sliding_pattern = 4 },

  forward = residual.post_norm(self_attention.head_normed, blocks.gated_mlp),
}
