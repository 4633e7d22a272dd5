-- Arcee's AFM: Llama with a plain MLP and a squared ReLU.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention, views = require "rotary", require "self_attention", require "views"

return architecture {
  name = "arcee",
  classes = { "ArceeForCausalLM" },
  extends = { decoder, rotary.full, views.paired_heads },
  defaults = { activation = "relu2", eps = 1e-5 },

  forward = residual.pre_norm(self_attention.plain, blocks.mlp),
}
