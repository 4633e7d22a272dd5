-- Cohere's Command R and Aya: attention and the MLP side by side after one LayerNorm, with scaled
-- logits. The largest gives each head a norm.
local blocks, decoder = require "blocks", require "decoder"
local rotary, self_attention = require "rotary", require "self_attention"

local attend = self_attention.with(function(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  if not layer.normalises_heads then return q, k, v end
  return layer_norm(q, layer.attn_q_norm, layer.eps), layer_norm(k, layer.attn_k_norm, layer.eps), v
end)

return architecture {
  name = "command-r",
  classes = { "CohereForCausalLM" },
  extends = { decoder, rotary.full },
  settings = {
    context_length =
      setting.count("context_length", { "model_max_length", "max_position_embeddings" }),
    eps = setting.number("attention.layer_norm_epsilon", "layer_norm_eps", 1e-5),
    logit_scale = setting.number("logit_scale", "logit_scale"),
    normalises_heads = setting.flag(false, "use_qk_norm",
      function(m) return m:layer(0):has "attn_q_norm" end),
    rope_pairs = "adjacent",
  },
  defaults = { logit_scale = 0.0625, rope_base = 500000 },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = layer_norm(x, layer.attn_norm, m.eps)
      x = x + attend(layer, normed) + blocks.gated_mlp(layer, normed)
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps)) * m.logit_scale
  end,
}
