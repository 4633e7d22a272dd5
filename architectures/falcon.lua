-- Falcon: attention and the MLP side by side, after one norm or two. The RefinedWeb models run them
-- in turn, with ALiBi.
local blocks, classic = require "blocks", require "classic"
local rotary, views = require "rotary", require "views"

local function kv_heads(config, m)
  if config.n_head_kv then return config.n_head_kv end
  if config.new_decoder_architecture then return config.num_kv_heads or m.heads end
  return config.multi_query == false and m.heads or 1
end

return architecture {
  name = "falcon",
  classes = { "FalconForCausalLM", "FalconModel", "RWForCausalLM", "RWModel" },
  extends = { classic, rotary.full },
  settings = {
    width = setting.count("embedding_length", { "n_embed", "hidden_size" }),
    kv_heads = setting.count("attention.head_count_kv", kv_heads, 1),
    activation = setting.text("myna.activation", "activation"),
    is_parallel = setting.flag("myna.is_parallel", "parallel_attn", true),
    uses_alibi = setting.flag("myna.uses_alibi", "alibi", false),
  },
  defaults = { activation = "gelu", context_length = 2048 },
  ignores = { "tensor_data_layout" },
  tensors = {
    attn_norm = { "input_layernorm", "ln_mlp", biased = true },
    attn_norm_2 = "ln_attn",
    attn_qkv = { "self_attention.query_key_value", view = views.qkv_by_kind },
    attn_output = "self_attention.dense",
  },

  forward = function(m, tokens)
    local alibi = m.uses_alibi and { slopes = blocks.alibi_slopes(m.heads) * m.attention_scale }
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = layer_norm(x, layer.attn_norm, m.eps)
      local q, k, v = blocks.qkv(layer,
        layer:has "attn_norm_2" and layer_norm(x, layer.attn_norm_2, m.eps) or normed)
      if not alibi then q, k = rope(q, m.rope), rope(k, m.rope) end
      x = x + layer.attn_output(blocks.attend(layer, q, k, v, alibi))
      x = x + blocks.mlp(layer, m.is_parallel and normed or layer_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
