-- DeepSeek's latent attention. A token caches one narrow row, which every head reads: the matrices
-- that would widen it to keys and values are applied to the queries and the results instead.
local rotary, views = require "rotary", require "views"

local latent_attention = {}

local function with_rope(name)
  return function(config, m) return config[name] and config[name] + m.rope_size end
end

-- YaRN's correction goes into the scale of the scores, and not into the angles.
local function scale(layer)
  local is_scaled = layer.rope_scaling == "yarn" and layer.rope_factor > 1
  local amplitude = is_scaled and 1 + layer.yarn_weight * math.log(layer.rope_factor) or 1
  return amplitude ^ 2 * layer.query_size ^ -0.5
end

local function yarn_weight(config)
  local weight = rotary.parameters(config).mscale_all_dim
  return weight and 0.1 * weight
end

-- Each head's rows are those of its key, then those of its value.
local function key_and_value_rows(rows, layer)
  local key = layer.query_size - layer.rope_size
  local keys, values = views.ungroup_rows(rows, layer.heads, key, rows:size(0) // layer.heads - key)
  return keys:reshape(layer.heads, key, -1), values:reshape(layer.heads, -1, layer.rank)
end

-- Multiplying decodes the rows, without which quantized ones could not be transposed.
local function key_matrices(rows, layer)
  return (key_and_value_rows(rows, layer) * 1):transpose()
end
local function value_matrices(rows, layer) return (select(2, key_and_value_rows(rows, layer))) end

---@type Family
latent_attention.family = {
  extends = { rotary.full },
  settings = {
    rank = setting.count("attention.kv_lora_rank", "kv_lora_rank"),
    query_rank = setting.integer("attention.q_lora_rank", "q_lora_rank", 0),
    kv_heads = setting.count("attention.head_count_kv", function() return 1 end),
    head_size = setting.count("attention.key_length", with_rope "kv_lora_rank"),
    value_size = setting.count("attention.value_length", "kv_lora_rank"),
    -- The first GGUF files give the sizes of the widened heads in place of those above.
    query_size = setting.count("attention.key_length_mla", with_rope "qk_nope_head_dim",
      function(m) return m.head_size end),
    result_size = setting.count("attention.value_length_mla", "v_head_dim", false),
    rope_size = setting.count("rope.dimension_count", "qk_rope_head_dim"),
    pairs_neighbours = setting.flag("myna.pairs_neighbours", "rope_interleave", true),
    rope_pairs = function(m) return m.pairs_neighbours and "adjacent" or "halves" end,
    yarn_weight = setting.number("rope.scaling.yarn_log_multiplier", yarn_weight, 0),
    attention_scale = scale,
    latent_eps = 1e-6,
  },
  defaults = {
    yarn_amplitude = function(m)
      return m.yarn_weight > 0 and 1 or rotary.yarn_amplitude(m.rope_factor)
    end,
  },
  ignores = { "partial_rotary_factor" },
  tensors = {
    attn_q_a = "self_attn.q_a_proj",
    attn_q_a_norm = "self_attn.q_a_layernorm",
    attn_q_b = "self_attn.q_b_proj",
    attn_kv_a_mqa = "self_attn.kv_a_proj_with_mqa",
    attn_kv_a_norm = "self_attn.kv_a_layernorm",
    attn_k_b = { "self_attn.kv_b_proj", view = key_matrices },
    attn_v_b = { "self_attn.kv_b_proj", view = value_matrices },
    attn_kv_b = false,
  },
}

local function by_head(x, matrices)
  return product(x:reshape(x:size(0), 1, -1), matrices):reshape(x:size(0), -1)
end

---Projects a token, and caches its row.
---@param layer Scope
---@param x Value
---@return Value queries [heads, rank + rope size]
---@return Cache
---@return Value query_input What the queries were projected from.
function latent_attention.project(layer, x)
  local is_narrowed = layer:has "attn_q_a"
  local row, turned = layer.attn_kv_a_mqa(x):split(layer.rank, layer.rope_size)
  if is_narrowed then x = rms_norm(layer.attn_q_a(x), layer.attn_q_a_norm, layer.latent_eps) end
  local q = (is_narrowed and layer.attn_q_b or layer.attn_q)(x, layer.heads, layer.query_size)
  local plain_q, turned_q = q:split(layer.query_size - layer.rope_size, layer.rope_size)
  local keys = layer:has "attn_k_b" and layer.attn_k_b or key_matrices(layer.attn_kv_b, layer)
  row = concat { rms_norm(row, layer.attn_kv_a_norm, layer.latent_eps), rope(turned, layer.rope) }
  q = concat { by_head(plain_q, keys), rope(turned_q, layer.rope) }
  return q, layer:cache():append(row:reshape(1, -1)), x
end

---@param layer Scope
---@param q Value
---@param cache Cache
---@return Value # Each head's mean of all the rows so far.
function latent_attention.attend(layer, q, cache)
  return attention(q, cache, { scale = layer.attention_scale, value_size = layer.rank })
end

---Widens each head's mean row to its value, and projects them all.
---@param layer Scope
---@param means Value
---@return Value
function latent_attention.output(layer, means)
  local values = layer:has "attn_v_b" and layer.attn_v_b or value_matrices(layer.attn_kv_b, layer)
  return layer.attn_output(by_head(means:reshape(layer.heads, -1), values):flatten())
end

return latent_attention
