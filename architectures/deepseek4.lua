-- DeepSeek-V4: several residual streams, and attention to a window and to compressed groups of
-- tokens. The first layers choose their experts by a table of tokens.
local blocks, compressed = require "blocks", require "compressed_attention"
local hyper, sparse = require "hyper_connections", require "sparse_attention"

-- Where the projections are twice as wide as the row, their first half serves the next group.
local function groups_of(layer, name, x)
  local ratio, norm, bias = layer.ratio, layer[name .. "_norm"], layer[name .. "_ape"]
  local size, overlaps = norm:size(), bias:size() > norm:size()
  local span = overlaps and 2 * ratio or ratio
  local values = history(layer[name .. "_kv"](x), span - 1)
  local gates = history(layer[name .. "_gate"](x), span - 1):reshape(-1, ratio, bias:size()) + bias
  if overlaps then
    local function earlier(rows) return rows:view({ ratio, size }, { 2 * size, 1 }) end
    local function own(rows)
      return rows:view({ ratio, size }, { 2 * size, 1 }, (span + 1) * size)
    end
    values = concat({ earlier(values), own(values) }, 0)
    gates = concat({ where(less(positions(), ratio), sparse.unseen, earlier(gates)), own(gates) },
      0)
  end
  local row = compressed.pooled(values, gates:reshape(values:shape()))
  return compressed.groups(layer, name, rms_norm(row, norm, layer.eps))
end

local function self_attention(layer, x)
  local query_input = rms_norm(layer.attn_q_a(x), layer.attn_q_a_norm, layer.eps)
  local queries = rms_norm(layer.attn_q_b(query_input, layer.heads, -1), nil, layer.eps)
  if layer.ratio == 0 then return compressed.attend(layer, x, queries) end
  local groups = groups_of(layer, "attn_compressor", x)
  local all = sparse.numbers(groups.count)
  local chosen = where(less(all, groups.finished), all, -1)
  if layer:has "index_q" then
    local keys = groups_of(layer, "indexer_compressor", x)
    chosen = sparse.best_rows(compressed.index_scores(layer, x, query_input, keys), layer.rows_kept)
  end
  return compressed.attend(layer, x, queries, groups, chosen)
end

return architecture {
  name = "deepseek4",
  classes = { "DeepseekV4ForCausalLM", "DeepSeekV4" },
  look_alikes = {
    DeepseekV41ForCausalLM = "V4.1 shares groups between layers, and adds engram tables",
  },
  extends = { compressed.family, hyper.family },
  settings = { tabled_layers = setting.integer("hash_layer_count", "num_hash_layers", false) },
  tensors = {
    attn_compressor_ape = "attn.compressor.ape",
    indexer_compressor_kv = "attn.indexer.compressor.wkv",
    indexer_compressor_gate = "attn.indexer.compressor.wgate",
    indexer_compressor_norm = "attn.indexer.compressor.norm",
    indexer_compressor_ape = "attn.indexer.compressor.ape",
    ffn_gate_tid2eid = "ffn.gate.tid2eid",
    output_hc_fn = { "hc_head_fn", "hc_head.hc_fn" },
    output_hc_base = { "hc_head_base", "hc_head.hc_base" },
    output_hc_scale = { "hc_head_scale", "hc_head.hc_scale" },
  },

  forward = function(m, tokens)
    local state = embed(m.token_embd, tokens):broadcast(m.streams, m.width)
    for layer in m:layers() do
      local weights, update = hyper.connect(layer, "hc_attn", state)
      local normed = rms_norm(hyper.read(state, weights), layer.attn_norm, m.eps)
      state = update(self_attention(layer, normed))
      weights, update = hyper.connect(layer, "hc_ffn", state)
      local tabled = layer:has "ffn_gate_tid2eid"
        and lookup(layer.ffn_gate_tid2eid, tokens):flatten()
      normed = rms_norm(hyper.read(state, weights), layer.ffn_norm, m.eps)
      state = update(compressed.experts(layer, normed, tabled))
    end
    local weights = sigmoid(hyper.coefficients(m, "output_hc", state, m.streams)) + m.stream_eps
    return blocks.head(m, rms_norm(hyper.read(state, weights), m.output_norm, m.eps))
  end,
}
