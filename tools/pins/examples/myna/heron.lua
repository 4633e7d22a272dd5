-- Heron, the made-up model of this example: attention and the MLP read the same input.
local blocks, decoder = require "blocks", require "decoder"
local rotary = require "rotary"

return architecture {
  name = "heron",
  classes = { "HeronForCausalLM" },
  extends = { decoder, rotary.full },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, m.eps))
      local mixed = layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = x + mixed + blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
