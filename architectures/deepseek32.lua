-- DeepSeek-V3.2: V3, where an indexer chooses the tokens that each one attends to.
local blocks, deepseek2, mixture = require "blocks", require "deepseek2", require "mixture"
local latent_attention, sparse = require "latent_attention", require "sparse_attention"

local function chosen_rows(layer, x, query_input)
  local angles = { cos = layer.rope.cos, sin = layer.rope.sin, pairs = layer.index_pairs }
  local queries = rope(layer.index_q(query_input, layer.index_heads, layer.index_size), angles)
  local key = rope(layer_norm(layer.index_k(x), layer.index_k_norm, 1e-6), angles)
  local cache = layer:cache { name = "index" }:append(key:reshape(1, -1))
  local keys = cache:read(sparse.numbers(layer.longest_context)):reshape(-1, layer.index_size)
  local scores = sparse.index_scores(queries, layer.index_weights(x), keys, positions() + 1)
  return sparse.best_rows(scores, layer.rows_kept)
end

local function attend(layer, q, cache, chosen)
  if layer.longest_context <= layer.rows_kept then
    return latent_attention.attend(layer, q, cache)
  end
  local rows = cache:read(chosen):reshape(chosen:size(), -1)
  return sparse.attend(q * layer.attention_scale, rows, chosen):slice(-1, 0, layer.rank)
end

return architecture {
  name = "deepseek32",
  classes = { "DeepseekV32ForCausalLM" },
  extends = { deepseek2, sparse.family },
  settings = { index_pairs = "halves", has_indexer = true },
  tensors = {
    index_q = { "self_attn.indexer.wq_b", gguf = "indexer.attn_q_b" },
    index_k = { "self_attn.indexer.wk", gguf = "indexer.attn_k" },
    index_k_norm = { "self_attn.indexer.k_norm", gguf = "indexer.k_norm" },
    index_weights = { "self_attn.indexer.weights_proj", gguf = "indexer.proj" },
  },

  forward = function(m, tokens)
    local x, chosen = embed(m.token_embd, tokens), nil
    for layer in m:layers() do
      local normed = rms_norm(x, layer.attn_norm, m.eps)
      local q, cache, query_input = latent_attention.project(layer, normed)
      if layer.has_indexer then chosen = chosen_rows(layer, normed, query_input) end
      x = x + latent_attention.output(layer, attend(layer, q, cache, chosen))
      x = x + mixture.dense_or_chosen(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
