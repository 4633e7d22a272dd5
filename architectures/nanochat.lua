-- nanochat: norms without weights, also of the embedding and of each head, and a squared ReLU.
local blocks, configs = require "blocks", require "configs"
local decoder, rotary = require "decoder", require "rotary"

return architecture {
  name = "nanochat",
  classes = { "NanoChatForCausalLM" },
  extends = { decoder, rotary.full },
  settings = {
    logit_cap = setting.number("final_logit_softcapping",
      configs.nullable("final_logit_softcapping", 15), 15),
  },
  defaults = { activation = "relu2" },
  tensors = { ffn_up = "mlp.fc1", ffn_down = "mlp.fc2" },

  forward = function(m, tokens)
    local function norm(x) return rms_norm(x, nil, m.eps) end
    local backwards = { cos = m.rope.cos, sin = -m.rope.sin, pairs = "halves" }
    local x = norm(embed(m.token_embd, tokens))
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, norm(x))
      q, k = norm(rope(q, backwards)), norm(rope(k, backwards))
      x = x + layer.attn_output(blocks.attend(layer, q, k, v))
      x = x + blocks.mlp(layer, norm(x))
    end
    return blocks.soft_cap(blocks.head(m, norm(x)), m.logit_cap)
  end,
}
