-- StarCoder2: LayerNorm and a plain MLP, with RoPE and sliding attention.
local blocks, classic = require "blocks", require "classic"
local rotary, windows = require "rotary", require "windows"

return architecture {
  name = "starcoder2",
  classes = { "Starcoder2ForCausalLM", "Starcoder2Model" },
  extends = { classic, rotary.full, windows.everywhere "sliding_window" },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, layer_norm(x, layer.attn_norm, m.eps))
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = x + blocks.mlp(layer, layer_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
