-- OLMo: Llama with LayerNorms that have no weights, and in some models clamped projections.
local blocks, decoder, rotary = require "blocks", require "decoder", require "rotary"
local self_attention, views = require "self_attention", require "views"

return architecture {
  name = "olmo",
  classes = { "OlmoForCausalLM" },
  extends = { decoder, rotary.full, self_attention.clamping, views.paired_heads },
  settings = { eps = setting.number("attention.layer_norm_epsilon", false) },
  defaults = { eps = 1e-5 },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = x + self_attention.plain_clamped(layer, layer_norm(x, nil, m.eps))
      x = x + blocks.gated_mlp(layer, layer_norm(x, nil, m.eps))
    end
    return blocks.head(m, layer_norm(x, nil, m.eps))
  end,
}
