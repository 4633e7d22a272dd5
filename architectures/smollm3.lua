-- SmolLM3: Llama with no positions in every fourth layer.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"
local sliding_rotary, views, windows = require "sliding_rotary", require "views", require "windows"

local function lacks_positions(index, _, m) return not m:layer(index).has_rope end

return architecture {
  name = "smollm3",
  classes = { "SmolLM3ForCausalLM" },
  extends = {
    decoder, rotary.full, views.paired_heads, sliding_rotary.marked_layers,
    windows.everywhere(windows.if_used(lacks_positions)),
  },
  defaults = { rope_base = 2e6 },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
