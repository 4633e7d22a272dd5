-- StableLM: Llama with LayerNorm and partial RoPE. The larger models give each head its own norm,
-- and run attention and the MLP side by side.
local blocks, classic = require "blocks", require "classic"
local rotary, views = require "rotary", require "views"

local function head_norms(name, heads)
  return function(find, layer)
    return views.stack(find, layer[heads], "self_attn." .. name .. ".norms.%d")
  end
end

return architecture {
  name = "stablelm",
  classes = { "StableLmForCausalLM", "StableLMForCausalLM", "StableLMEpochForCausalLM" },
  extends = { classic, rotary.partial },
  defaults = { activation = "silu", rope_fraction = 0.25 },
  -- The tensors show both of these, and converters have stated the first wrongly.
  ignores = { "use_parallel_residual", "qk_layernorm" },
  tensors = {
    attn_q_norm = head_norms("q_layernorm", "heads"),
    attn_k_norm = head_norms("k_layernorm", "kv_heads"),
    ffn_up = "mlp.up_proj",
    ffn_down = "mlp.down_proj",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = layer_norm(x, layer.attn_norm, m.eps)
      local q, k, v = blocks.qkv(layer, normed)
      if layer:has "attn_q_norm" then
        q, k = layer_norm(q, layer.attn_q_norm, m.eps), layer_norm(k, layer.attn_k_norm, m.eps)
      end
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      if layer:has "ffn_norm" then normed = layer_norm(x, layer.ffn_norm, m.eps) end
      x = x + blocks.gated_mlp(layer, normed)
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
