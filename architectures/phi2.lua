-- Phi-1 to Phi-2: attention and the MLP side by side, after one norm, with partial RoPE.
local blocks, classic, rotary = require "blocks", require "classic", require "rotary"

return architecture {
  name = "phi2",
  classes = { "PhiForCausalLM", "PhiModel", "Phi2Model" },
  extends = { classic, rotary.partial },
  settings = { normalises_heads = setting.flag("myna.normalises_heads", "qk_layernorm", false) },
  defaults = { rope_fraction = 0.5 },
  tensors = {
    attn_q_norm = "self_attn.q_layernorm",
    attn_k_norm = "self_attn.k_layernorm",
    attn_output = "self_attn.dense",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = layer_norm(x, layer.attn_norm, m.eps)
      local q, k, v = blocks.qkv(layer, normed)
      if m.normalises_heads then
        q, k = layer_norm(q, layer.attn_q_norm, m.eps), layer_norm(k, layer.attn_k_norm, m.eps)
      end
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = x + blocks.mlp(layer, normed)
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
