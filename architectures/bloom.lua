-- BLOOM: GPT-2 with ALiBi in place of learned positions, and a norm on the embedding.
local blocks, classic, views = require "blocks", require "classic", require "views"

return architecture {
  name = "bloom",
  classes = { "BloomForCausalLM", "BloomModel" },
  extends = { classic },
  settings = {
    width = setting.count("embedding_length", { "n_embed", "hidden_size" }),
    context_length = setting.count("context_length", "seq_length"),
    adds_to_normed = setting.flag("myna.adds_to_normed", "apply_residual_connection_post_layernorm",
      false),
  },
  defaults = { context_length = 2048 },
  tensors = {
    token_embd_norm = "word_embeddings_layernorm",
    attn_qkv = { "self_attention.query_key_value", view = views.qkv_by_kind },
    attn_output = "self_attention.dense",
  },

  forward = function(m, tokens)
    local alibi = { slopes = blocks.alibi_slopes(m.heads) }
    local x = layer_norm(embed(m.token_embd, tokens), m.token_embd_norm, m.eps)
    for layer in m:layers() do
      local normed = layer_norm(x, layer.attn_norm, m.eps)
      local q, k, v = blocks.qkv(layer, normed)
      x = (m.adds_to_normed and normed or x)
        + layer.attn_output(blocks.attend(layer, q, k, v, alibi))
      normed = layer_norm(x, layer.ffn_norm, m.eps)
      x = (m.adds_to_normed and normed or x) + blocks.mlp(layer, normed)
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
