-- MiniMax-M2: experts chosen by a biased sigmoid, with one norm of all queries and one of all keys.
local decoder, mixture, residual = require "decoder", require "mixture", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

local sigmoid_scoring = 2

return architecture {
  name = "minimax-m2",
  classes = { "MiniMaxM2ForCausalLM" },
  extends = { decoder, rotary.partial, mixture.scored },
  settings = {
    expert_width = setting.count("expert_feed_forward_length", "intermediate_size"),
    rotary_size = setting.count(false, "rotary_dim", function(m) return m.head_size end),
    normalises_shares = true,
  },
  defaults = {
    head_size = 128, rope_base = 5e6, scoring = sigmoid_scoring,
    rope_fraction = function(m) return m.rotary_size / m.head_size end,
  },
  requires = { use_qk_norm = true, qk_norm_type = "per_layer" },

  forward = residual.pre_norm(self_attention.jointly_normed, mixture.dense_or_chosen),
}
