-- OLMo 2: norms after each branch, and on all queries and keys together. In Olmo 3, three layers in
-- four slide, and only the fourth scales its positions.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"
local sliding_rotary, windows = require "sliding_rotary", require "windows"

local function window_size(config)
  return config.sliding_window or config.model_type == "olmo3" and 4096
end

return architecture {
  name = "olmo2",
  classes = { "Olmo2ForCausalLM", "Olmo3ForCausalLM", "OLMo3ForCausalLM" },
  extends = {
    decoder, rotary.full, windows.periodic(4), sliding_rotary.own_base, residual.outer_norms,
  },
  settings = { sliding_window = setting.integer("attention.sliding_window", window_size, 0) },
  defaults = { eps = 1e-5 },

  forward = residual.post_norm(self_attention.jointly_normed, blocks.gated_mlp),
}
