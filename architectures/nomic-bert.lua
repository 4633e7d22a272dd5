-- Nomic Embed: BERT with RoPE in place of learned positions, and a gated MLP.
local bert, bert_layers = require "bert", require "bert_layers"
local blocks, rotary = require "blocks", require "rotary"

return architecture {
  name = "nomic-bert",
  classes = { "NomicBertModel" },
  extends = { bert, rotary.full },
  settings = {
    context_length = setting.count("context_length",
      { "max_trained_positions", "max_position_embeddings" }, 2048),
    context_is_fixed = false,
    activation = setting.text("myna.activation", "hidden_act"),
    ffn_width = setting.count("feed_forward_length", { "n_inner", "intermediate_size" }),
    eps = setting.number("attention.layer_norm_epsilon",
      { "layer_norm_epsilon", "layer_norm_eps" }, 1e-12),
  },
  defaults = { rope_base = 1000, activation = "silu" },
  requires = {
    activation_function = "swiglu", prenorm = false, causal = false,
    rotary_emb_fraction = 1, rotary_emb_interleaved = false, moe_every_n_layers = 0,
  },
  layer_prefix = "encoder.layers.%d.",
  tensors = {
    token_embd_norm = { "emb_ln", biased = true },
    attn_qkv = "attn.Wqkv",
    attn_output = "attn.out_proj",
    attn_output_norm = { "norm1", biased = true },
    ffn_gate = "mlp.fc12",
    ffn_up = "mlp.fc11",
    ffn_down = "mlp.fc2",
    layer_output_norm = { "norm2", biased = true },
  },

  forward = function(m, tokens)
    local x = layer_norm(bert_layers.typed_embedding(m, tokens), m.token_embd_norm, m.eps)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, x)
      x = x + layer.attn_output(bert_layers.both_ways(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = layer_norm(x, layer.attn_output_norm, m.eps)
      x = layer_norm(x + blocks.gated_mlp(layer, x), layer.layer_output_norm, m.eps)
    end
    return x
  end,
}
