-- ERNIE 4.5: Llama whose checkpoints already pair neighbours for RoPE.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

return architecture {
  name = "ernie4_5",
  classes = { "Ernie4_5ForCausalLM", "Ernie4_5_ForCausalLM" },
  extends = { decoder, rotary.full },
  settings = { rope_pairs = "adjacent" },
  defaults = { eps = 1e-5, rope_base = 500000 },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
