-- DeepSeek-V4.1: V4's streams and compressed attention, where most layers reuse the groups and the
-- choices of an earlier one, and a few read engram tables.
local blocks, engram = require "blocks", require "engram"
local compressed = require "compressed_attention"
local hyper, sparse = require "hyper_connections", require "sparse_attention"

local function compress(layer, x, shared)
  local row = layer.attn_compressor_kv(x)
  if layer.ratio > 1 then
    local gates = history(layer.attn_compressor_gate(x), layer.ratio - 1)
    row = compressed.pooled(history(row, layer.ratio - 1), gates)
  end
  row = rms_norm(row, layer.attn_compressor_norm, layer.eps)
  local key = rms_norm(layer.index_k(row), layer.index_k_norm, layer.eps)
  shared.groups = compressed.groups(layer, "groups", row)
  shared.keys = compressed.groups(layer, "keys", key)
end

-- Whether each group lies in one of the best blocks of them, or in the newest.
local function candidates(layer, scores, finished)
  local size, count = layer.block_size, scores:size()
  local block_count = (count + size - 1) // size
  if block_count <= layer.blocks_kept then return nil end
  local padded = concat { scores, blocks.filled(size, sparse.unseen) }
  local best = padded:view({ block_count, size }, { size, 1 }):max():flatten()
  best = where(equal(sparse.numbers(block_count), (finished - 1) // size), -sparse.unseen, best)
  local is_kept = scatter(blocks.filled(block_count, 0), top_k(best, layer.blocks_kept),
    blocks.filled(layer.blocks_kept, 1))
  return gather(is_kept, sparse.numbers(count) // size)
end

local function choose(layer, x, query_input, shared)
  local scores = compressed.index_scores(layer, x, query_input, shared.keys)
  if shared.candidates then scores = where(shared.candidates, scores, sparse.unseen) end
  if layer.index == layer.candidate_layer then
    shared.candidates = candidates(layer, scores, shared.keys.finished)
  end
  shared.chosen = sparse.best_rows(scores, layer.rows_kept)
end

local function self_attention(layer, x, shared)
  local query_input = rms_norm(layer.attn_q_a(x), layer.attn_q_a_norm, layer.eps)
  local queries = layer.attn_q_b(query_input, layer.heads, -1)
  if layer.ratio == 0 then return compressed.attend(layer, x, queries) end
  if layer:has "attn_compressor_kv" then compress(layer, x, shared) end
  if layer:has "index_q" then choose(layer, x, query_input, shared) end
  return compressed.attend(layer, x, queries, shared.groups, shared.chosen)
end

return architecture {
  name = "deepseek41",
  classes = { "DeepseekV41ForCausalLM" },
  extends = { compressed.family, hyper.family, engram.family, require "ds4_keys" },
  settings = {
    -- The tensors show these two as well.
    group_sources = setting.list("attention.kv_source_layers", "kv_source_layer_ids", false),
    index_sources = setting.list("attention.indexer.source_layers", "index_source_layer_ids",
      false),
    candidate_layer = setting.integer("attention.indexer.candidate_source_layer",
      "candidate_source_layer_id", -1),
    blocks_kept = setting.count("attention.indexer.candidate_top_k_blocks", "candidate_topk_blocks",
      2048),
    block_size = setting.count("attention.indexer.candidate_block_size", "candidate_block_size", 8),
  },
  defaults = { eps = 1e-20 },
  tensors = {
    index_k = { "attn.indexer.wk", gguf = "indexer.attn_k" },
    index_k_norm = { "attn.indexer.k_norm", gguf = "indexer.k_norm" },
  },
  skips = { "vision.*", "aligner.*", "image_*", "*.bias_vl", "*.exp_probs_b_vl*" },

  forward = function(m, tokens)
    local state, shared = embed(m.token_embd, tokens):broadcast(m.streams, m.width), {}
    -- Each branch reads the streams by the weights that the one before it computed.
    local weights = to_float(equal(sparse.numbers(m.streams), 0))
    local function branch(layer, name, norm, compute)
      local input = rms_norm(hyper.read(state, weights), norm, m.eps)
      local update
      weights, update = hyper.connect(layer, name, state)
      state = update(compute(input))
    end
    for layer in m:layers() do
      if layer:has "engram_kv" then state = engram.added_to(layer, tokens, state) end
      branch(layer, "hc_attn", layer.attn_norm,
        function(x) return self_attention(layer, x, shared) end)
      branch(layer, "hc_ffn", layer.ffn_norm, function(x) return compressed.experts(layer, x) end)
    end
    return blocks.head(m, rms_norm(hyper.read(state, weights), m.output_norm, m.eps))
  end,
}
