-- OPT: GPT-2 with ReLU. One size has a narrower embedding and normalises after each residual.
local blocks, classic = require "blocks", require "classic"

-- Position p is row p + 2 of the checkpoint's table.
local function without_offset(rows) return rows:slice(0, 2, rows:size(0) - 2) end

local function norm(scope, name, x)
  return layer_norm(x, scope.has_norm_weights and scope[name], scope.eps)
end

local function self_attention(layer, x)
  return layer.attn_output(blocks.attend(layer, blocks.qkv(layer, x)))
end

local function residual(layer, norm_name, branch, x)
  if layer.normalises_first then return x + branch(layer, norm(layer, norm_name, x)) end
  return norm(layer, norm_name, x + branch(layer, x))
end

return architecture {
  name = "opt",
  classes = { "OPTForCausalLM", "OPTModel" },
  extends = { classic },
  settings = {
    context_is_fixed = true,
    embedding_width = setting.count("myna.embedding_width", "word_embed_proj_dim",
      function(m) return m.width end),
    normalises_first = setting.flag("myna.normalises_first", "do_layer_norm_before", true),
    skips_last_norm = setting.flag("myna.skips_last_norm", "_remove_final_layer_norm", false),
    has_norm_weights = setting.flag("myna.has_norm_weights", "layer_norm_elementwise_affine", true),
  },
  defaults = { activation = "relu" },
  prefixes = { "model.decoder.", "decoder." },
  tensors = {
    position_embd = { "embed_positions", view = without_offset },
    project_in = "project_in",
    project_out = "project_out",
    attn_norm = { "self_attn_layer_norm", biased = true },
    attn_output = "self_attn.out_proj",
    ffn_norm = { "final_layer_norm", biased = true },
    ffn_up = "fc1",
    ffn_down = "fc2",
  },
  skips = { "*decoder.version" },

  forward = function(m, tokens)
    local is_projected = m.embedding_width ~= m.width
    local x = embed(m.token_embd, tokens)
    x = (is_projected and m.project_in(x) or x) + blocks.position_rows(m)
    for layer in m:layers() do
      x = residual(layer, "attn_norm", self_attention, x)
      x = residual(layer, "ffn_norm", blocks.mlp, x)
    end
    if m.normalises_first and not m.skips_last_norm then x = norm(m, "output_norm", x) end
    return blocks.head(m, is_projected and m.project_out(x) or x)
  end,
}
