-- What DeepSeek-V4 and V4.1 share. A token has one row, both key and value. It attends to those of
-- a short window, and to rows that each stand for a group of earlier tokens.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local rotary, sparse = require "rotary", require "sparse_attention"

local compressed = {}

-- A cache's stride is at most a page. A longer group is written several times, and last in full.
local longest_stride = 64

local function ratios(config, m)
  if config.compress_ratios then return config.compress_ratios end
  local rates = config.compress_rates or {}
  return m:each_layer(function(index) return rates[config.layer_types[index + 1]] or 0 end)
end

local function rope_size(config, m)
  return config.qk_rope_head_dim
    or math.floor(m.head_size * (config.partial_rotary_factor or 0.125))
end

local function in_shared_expert(name) return "ffn.shared_experts." .. name end

---@type Family
compressed.family = {
  extends = { decoder, rotary.full, mixture.scored, sparse.family },
  settings = {
    window_size = setting.count("attention.sliding_window", { "sliding_window", "window_size" }),
    ratio = setting.integer("attention.compress_ratios", ratios),
    query_rank = setting.count("attention.q_lora_rank", "q_lora_rank"),
    output_groups = setting.count("attention.output_group_count", "o_groups"),
    output_rank = setting.count("attention.output_lora_rank", "o_lora_rank"),
    rope_size = setting.count("rope.dimension_count", rope_size),
    window_rope_base = setting.number("rope.freq_base", "rope_theta", 10000),
    rope_base = setting.number("attention.compress_rope_freq_base", "compress_rope_theta", 160000),
    rope_pairs = "adjacent",
    limit = setting.number("swiglu_clamp_exp", "swiglu_limit", 10),
    shared_limit = setting.number("swiglu_clamp_shexp", "swiglu_limit",
      function(m) return m.limit end),
    normalises_shares = true,
  },
  defaults = { scoring = 4, share_scale = 1.5, yarn_amplitude = 1 },
  ignores = { "partial_rotary_factor", "embedding_length_out", "expert_weights_norm" },
  tensors = {
    token_embd = { "embed", "embed_tokens" },
    output = { "head", "lm_head" },
    attn_norm = "attn_norm",
    attn_q_a = "attn.wq_a",
    attn_q_a_norm = "attn.q_norm",
    attn_q_b = "attn.wq_b",
    attn_kv = "attn.wkv",
    attn_kv_a_norm = { "attn.kv_norm", "attn.norm" },
    attn_sinks = "attn.attn_sink",
    attn_output_a = "attn.wo_a",
    attn_output_b = "attn.wo_b",
    attn_compressor_kv = "attn.compressor.wkv",
    attn_compressor_gate = "attn.compressor.wgate",
    attn_compressor_norm = "attn.compressor.norm",
    index_q = { "attn.indexer.wq_b", gguf = "indexer.attn_q_b" },
    index_weights = { "attn.indexer.weights_proj", gguf = "indexer.proj" },
    ffn_norm = "ffn_norm",
    ffn_gate_inp = function(find) return (find "ffn.gate.weight") end,
    exp_probs_b = { bias = "ffn.gate.bias" },
    ffn_gate_shexp = in_shared_expert "w1",
    ffn_up_shexp = in_shared_expert "w3",
    ffn_down_shexp = in_shared_expert "w2",
  },
}

---Turns the last values of each head. Only the layers that compress scale their frequencies.
---@param layer Scope
---@param x Value
---@param position Value
---@return Value
function compressed.turn(layer, x, position)
  local angles = layer.ratio > 0 and rotary.scaled(layer, position)
    or rotary.unscaled(layer, layer.window_rope_base, position)
  angles.offset = x:size() - layer.rope_size
  return rope(x, angles)
end

---@param values Value [tokens, size]
---@param gates Value Likewise.
---@return Value # For each channel, the tokens' values weighed by the softmax of their gates.
function compressed.pooled(values, gates)
  return (softmax(gates:transpose()) * values:transpose()):sum():flatten()
end

---@class Groups The rows that a layer keeps for its groups of tokens.
---@field count integer How many the context can hold.
---@field finished Value How many a token sees.
---@field read fun(indices: Value): Value

---Caches a row, turned by the first position of its group, whenever a token ends one.
---@param layer Scope
---@param name string
---@param row Value
---@return Groups
function compressed.groups(layer, name, row)
  local ratio, stride = layer.ratio, math.min(layer.ratio, longest_stride)
  assert(ratio % stride == 0, ("the compression ratio %d is not handled"):format(ratio))
  local cache = layer:cache { name = name, stride = stride }
  cache:append(compressed.turn(layer, row, positions() - (ratio - 1)):reshape(1, -1))
  return {
    count = math.max(layer.longest_context // ratio, 1),
    finished = (positions() + 1) // ratio,
    read = function(indices)
      return cache:read((indices + 1) * (ratio // stride) - 1):reshape(indices:size(), -1)
    end,
  }
end

---The indexer's score for each group.
---@param layer Scope
---@param x Value
---@param query_input Value
---@param keys Groups
---@return Value
function compressed.index_scores(layer, x, query_input, keys)
  local queries = layer.index_q(query_input, layer.index_heads, layer.index_size)
  return sparse.index_scores(compressed.turn(layer, queries, positions()), layer.index_weights(x),
    keys.read(sparse.numbers(keys.count)), keys.finished)
end

local function grouped_output(layer, heads)
  local groups, parts = heads:reshape(layer.output_groups, -1), {}
  local matrices = layer.attn_output_a:reshape(-1, groups:size())
  for group = 0, layer.output_groups - 1 do
    local matrix = matrices:slice(0, group * layer.output_rank, layer.output_rank)
    parts[group + 1] = linear(groups:slice(0, group, 1):flatten(), matrix)
  end
  return layer.attn_output_b(concat(parts))
end

---@param layer Scope
---@param x Value
---@param queries Value [heads, size], not yet turned.
---@param groups Groups? Nothing in a layer that sees only its window.
---@param chosen Value? Indices of groups, or -1.
---@return Value
function compressed.attend(layer, x, queries, groups, chosen)
  local row = rms_norm(layer.attn_kv(x), layer.attn_kv_a_norm, layer.eps)
  local cache = layer:cache { window = layer.window_size }
  cache:append(compressed.turn(layer, row, positions()):reshape(1, -1))
  queries = compressed.turn(layer, queries, positions())
  local heads
  if groups then
    local window = positions() - sparse.numbers(layer.window_size)
    local rows = concat({ cache:read(window):reshape(layer.window_size, -1), groups.read(chosen) },
      0)
    heads = sparse.attend(queries * layer.attention_scale, rows, concat { window, chosen },
      layer.attn_sinks)
  else
    heads = attention(queries, cache, { sinks = layer.attn_sinks }):reshape(queries:shape())
  end
  return grouped_output(layer, compressed.turn(layer, heads, -positions()))
end

---The routed experts and the shared one, whose gates and values are limited.
---@param layer Scope
---@param x Value
---@param choices Value? Experts that are not chosen by their scores.
---@return Value
function compressed.experts(layer, x, choices)
  local function limited(gate, up, limit)
    return blocks.activate(layer, limit > 0 and min(gate, limit) or gate) * blocks.clamp(up, limit)
  end
  local chosen, shares = mixture.choose(layer, x, choices)
  local shared = limited(layer.ffn_gate_shexp(x), layer.ffn_up_shexp(x), layer.shared_limit)
  return layer.ffn_down_shexp(shared) + mixture.run(layer, x, chosen, shares,
    function(gate, up) return limited(gate, up, layer.limit) end)
end

return compressed
