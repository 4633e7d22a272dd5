-- CTRL: GPT-2 with fixed positions, a scaled embedding and ReLU.
local blocks, classic, sinusoids = require "blocks", require "classic", require "sinusoids"

-- Only the last norm takes its epsilon from the config.
local layer_eps = 1e-6

return architecture {
  name = "ctrl",
  classes = { "CTRLLMHeadModel" },
  extends = { classic },
  settings = { ffn_width = setting.count("feed_forward_length", "dff"), context_is_fixed = true },
  defaults = { activation = "relu", eps = 1e-6 },
  tensors = {
    token_embd = { "w", "lm_head" },
    output_norm = "layernorm",
    attn_norm = "layernorm1",
    attn_q = "multi_head_attention.Wq",
    attn_k = "multi_head_attention.Wk",
    attn_v = "multi_head_attention.Wv",
    attn_output = "multi_head_attention.dense",
    ffn_norm = "layernorm2",
    ffn_up = "ffn.0",
    ffn_down = "ffn.2",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) * m.width ^ 0.5
      + sinusoids.at(positions(), m.width, m.width // 2)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, layer_norm(x, layer.attn_norm, layer_eps))
      x = x + layer.attn_output(blocks.attend(layer, q, k, v))
      x = x + blocks.mlp(layer, layer_norm(x, layer.ffn_norm, layer_eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
