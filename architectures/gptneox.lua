-- GPT-NeoX and Pythia: attention and the MLP each have a norm, and usually run side by side.
local blocks, classic = require "blocks", require "classic"
local rotary, views = require "rotary", require "views"

return architecture {
  name = "gptneox",
  classes = { "GPTNeoXForCausalLM", "GPTNeoXModel" },
  extends = { classic, rotary.partial },
  settings = { is_parallel = setting.flag("use_parallel_residual", "use_parallel_residual") },
  defaults = { activation = "gelu", rope_fraction = 0.25, is_parallel = true },
  prefixes = { "gpt_neox." },
  tensors = {
    attn_qkv = { "attention.query_key_value", view = views.qkv_by_kind },
    attn_output = "attention.dense",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, layer_norm(x, layer.attn_norm, m.eps))
      local y = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = y + blocks.mlp(layer, layer_norm(m.is_parallel and x or y, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
