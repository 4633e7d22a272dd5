-- Attention to chosen rows of a cache, and the small "indexer" heads that choose them.
--
-- It is made of primitives, so it scores as many rows as the context can hold, however few are
-- filled. That is why these models have a short context unless the user asks for more.
local sparse_attention = {}

local default_context = 8192

---What a row that cannot be seen scores.
sparse_attention.unseen = -1e30

---@type Family
sparse_attention.family = {
  settings = {
    index_heads = setting.count("attention.indexer.head_count", "index_n_heads"),
    index_size = setting.count("attention.indexer.key_length", "index_head_dim"),
    rows_kept = setting.count("attention.indexer.top_k", "index_topk"),
    longest_context = function(scope) return scope.model:limit_context(default_context) end,
  },
}

---@param count integer
---@return Value # 0, 1, 2 and so on.
function sparse_attention.numbers(count)
  local list = {}
  for index = 1, count do list[index] = index - 1 end
  return integers(list)
end

---Scores each row by the sum over heads of weight * relu(query . key).
---@param queries Value [heads, size]
---@param weights Value [heads]
---@param keys Value [rows, size]
---@param visible Value How many rows the token sees.
---@return Value
function sparse_attention.index_scores(queries, weights, keys, visible)
  local scores = (max(product(keys, queries), 0) * weights):sum():flatten()
  local is_visible = less(sparse_attention.numbers(keys:size(0)), visible)
  return where(is_visible, scores, sparse_attention.unseen)
end

---@param scores Value
---@param count integer
---@return Value # The best rows, with -1 where too few can be seen.
function sparse_attention.best_rows(scores, count)
  local rows = top_k(scores, math.min(count, scores:size()))
  return where(to_integer(less(sparse_attention.unseen, gather(scores, rows))), rows, -1)
end

---One softmax over the rows, which are both keys and values.
---@param queries Value [heads, size], already scaled.
---@param rows Value [count, size]
---@param indices Value Negative for a row that is left out.
---@param sinks Value? For each head, one more score that has no value.
---@return Value [heads, size]
function sparse_attention.attend(queries, rows, indices, sinks)
  local scores = where(less(indices, 0), sparse_attention.unseen, product(queries, rows))
  if sinks then scores = concat { scores, sinks:reshape(-1, 1) } end
  return product(softmax(scores):slice(-1, 0, rows:size(0)), rows:transpose())
end

return sparse_attention
