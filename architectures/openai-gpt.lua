-- The first GPT: GPT-2 with each norm after the residual sum.
local blocks, gpt2 = require "blocks", require "gpt2"

-- Here "gelu" is its tanh form.
local function activation(config) return config.afn ~= "gelu" and config.afn end

return architecture {
  name = "openai-gpt",
  classes = { "OpenAIGPTLMHeadModel" },
  extends = { gpt2 },
  settings = { activation = setting.text("myna.activation", activation) },
  tensors = { token_embd = { "tokens_embed", "lm_head" }, position_embd = "positions_embed" },
  skips = { "*position_ids" },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) + blocks.position_rows(m)
    for layer in m:layers() do
      local attended = layer.attn_output(blocks.attend(layer, blocks.qkv(layer, x)))
      x = layer_norm(x + attended, layer.attn_norm, m.eps)
      x = layer_norm(x + blocks.mlp(layer, x), layer.ffn_norm, m.eps)
    end
    return blocks.head(m, x)
  end,
}
