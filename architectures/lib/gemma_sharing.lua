-- How Gemma 3n and 4 save memory: the last layers read the caches of earlier ones, and each layer
-- gets a small input of its own from a table.
local blocks, gemma_parts = require "blocks", require "gemma_parts"
local sliding_rotary = require "sliding_rotary"

local gemma_sharing = {}

local function first_reader(m) return m.layer_count - m.shared_layers end

-- Checkpoints may hold keys and values for the layers that compute none.
local function unused_projections(m)
  local patterns = {}
  for index = first_reader(m), m.layer_count - 1 do
    for _, pattern in ipairs { "blk.%d.attn_%s*", "*layers.%d.self_attn.%s_*" } do
      table.insert(patterns, pattern:format(index, "k"))
      table.insert(patterns, pattern:format(index, "v"))
    end
  end
  return patterns
end

---@type Family
gemma_sharing.family = {
  extends = { gemma_parts.family, sliding_rotary.own_base },
  settings = {
    shared_layers = setting.integer("attention.shared_kv_layers", "num_kv_shared_layers", 0),
    layer_input_width =
      setting.integer("embedding_length_per_layer_input", "hidden_size_per_layer_input", 0),
  },
  defaults = { rope_base = 1e6, sliding_rope_base = 1e4, sliding_window = 512 },
  tensors = {
    per_layer_token_embd = "embed_tokens_per_layer",
    per_layer_model_proj = "per_layer_model_projection",
    per_layer_proj_norm = "per_layer_projection_norm",
    inp_gate = "per_layer_input_gate",
    proj = "per_layer_projection",
    post_norm = "post_per_layer_input_norm",
  },
  skips = { unused_projections },
}

local function shared_cache(layer)
  for index = first_reader(layer.model) - 1, 0, -1 do
    local writer = layer.model:layer(index)
    if writer.slides == layer.slides then return writer:cache { window = writer.window } end
  end
  error("num_kv_shared_layers leaves no earlier layer of the same kind to share with")
end

local function own_cache(layer, x)
  local heads, size = layer.kv_heads, layer.head_size
  local k = layer.attn_k(x, heads, size)
  -- A full layer may project once, for its keys and its values.
  local v = (layer.slides or layer:has "attn_v") and layer.attn_v(x, heads, size) or k
  k = rope(rms_norm(k, layer.attn_k_norm, layer.eps), layer.rope)
  return layer:cache { window = layer.window }:append(k, rms_norm(v, nil, layer.eps))
end

---@type Branch
function gemma_sharing.attend(layer, x)
  local q = rms_norm(layer.attn_q(x, layer.heads, layer.head_size), layer.attn_q_norm, layer.eps)
  local cache = layer.index < first_reader(layer.model) and own_cache(layer, x)
    or shared_cache(layer)
  return layer.attn_output(attention(rope(q, layer.rope), cache, { scale = 1 }))
end

---@param m Scope
---@param tokens Value
---@param x Value Their embedding.
---@return Value # [layers, size]
function gemma_sharing.layer_inputs(m, tokens, x)
  local size, rows = m.layer_input_width, m.per_layer_token_embd
  -- The table may stop short of the tokens that stand for images and sound.
  local listed = lookup(rows, tokens * less(tokens, rows:size(0))):reshape(m.layer_count, size)
  local projected = m.per_layer_model_proj(x, m.layer_count, size) * m.width ^ -0.5
  return (rms_norm(projected, m.per_layer_proj_norm, m.eps) + listed * size ^ 0.5) * 0.5 ^ 0.5
end

---@param layer Scope
---@param x Value
---@param inputs Value From `layer_inputs`.
---@return Value # What the layer's own input adds to the state.
function gemma_sharing.from_layer_input(layer, x, inputs)
  local input = inputs:slice(0, layer.index, 1):flatten()
  local gated = blocks.activate(layer, layer.inp_gate(x)) * input
  return rms_norm(layer.proj(gated), layer.post_norm, layer.eps)
end

return gemma_sharing
