-- GPT-2: learned positions, LayerNorm and a plain MLP.
local blocks, classic, views = require "blocks", require "classic", require "views"

local function conv1d(name) return { name, view = views.transposed, biased = true } end

return architecture {
  name = "gpt2",
  classes = { "GPT2LMHeadModel", "GPT2Model", "GPT2DoubleHeadsModel", "GPT2" },
  extends = { classic },
  settings = {
    context_length = setting.count("context_length",
      { "max_position_embeddings", "n_positions", "n_ctx" }, 1024),
    context_is_fixed = true,
    scales_by_size = setting.flag("myna.scales_by_size", "scale_attn_weights", true),
    scales_by_depth = setting.flag("myna.scales_by_depth", "scale_attn_by_inverse_layer_idx",
      false),
    attention_scale = function(layer)
      local scale = layer.scales_by_size and layer.head_size ^ -0.5 or 1
      return layer.scales_by_depth and scale / (layer.index + 1) or scale
    end,
  },
  tensors = {
    attn_qkv = conv1d "attn.c_attn",
    attn_output = conv1d "attn.c_proj",
    ffn_up = conv1d "mlp.c_fc",
    ffn_down = conv1d "mlp.c_proj",
  },
  skips = { "multiple_choice_head.*" },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) + blocks.position_rows(m)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, layer_norm(x, layer.attn_norm, m.eps))
      x = x + layer.attn_output(blocks.attend(layer, q, k, v))
      x = x + blocks.mlp(layer, layer_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
