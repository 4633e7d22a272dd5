-- DeepSeek's engram tables: the last few tokens are hashed to rows of a huge table, which are added
-- to each residual stream as far as they agree with it.
--
-- A GGUF states the constants of the hash, under either of two sets of keys, or only those that
-- imply the rest. For a checkpoint they are derived as its authors did.
local numpy_random = require "numpy_random"

local engram = {}

local byte_encoding = "e4m3_e8m0_32_row264"

local function rows_per_layer(m) return (m.ngram_size - 1) * m.ngram_heads end

local function is_prime(number)
  for divisor = 2, math.floor(math.sqrt(number)) do
    if number % divisor == 0 then return false end
  end
  return true
end

local function primes(config, m)
  local list, number = {}, math.max(config.engram_vocab_size, 2)
  while #list < #m.engram_layers * rows_per_layer(m) do
    if is_prime(number) then table.insert(list, number) end
    number = number + 1
  end
  return list
end

local function offsets(_, m)
  local list = { 0 }
  for index = 2, #m.primes do list[index] = list[index - 1] + m.primes[index - 1] end
  return list
end

local function offsets_in_each_table(m)
  local list = {}
  for index = 1, #m.primes do
    local is_first = (index - 1) % rows_per_layer(m) == 0
    list[index] = is_first and 0 or list[index - 1] + m.primes[index - 1]
  end
  return list
end

local function multipliers(config, m)
  local list, bound = {}, math.maxinteger // config.engram_compressed_vocab_size // 2
  for _, layer in ipairs(m.engram_layers) do
    for _, drawn in ipairs(numpy_random.integers(10007 * layer, bound, m.ngram_size)) do
      table.insert(list, 2 * drawn + 1)
    end
  end
  return list
end

local function token_map(config, m)
  local map = m:folded_tokens() or {}
  for token = 1, #map == 0 and m.vocabulary_size or 0 do map[token] = token - 1 end
  local groups = 0
  for _, group in ipairs(map) do groups = math.max(groups, group + 1) end
  assert(groups == config.engram_compressed_vocab_size,
    ("the tokenizer folds to %d tokens, which is not engram_compressed_vocab_size"):format(groups))
  return map
end

local function joined_tables(find, m)
  local tables = {}
  for index, layer in ipairs(m.engram_layers) do
    tables[index] = find(m:layer(layer), "engram.embed")
  end
  return tables[1] and concat(tables, 0)
end

-- A row of bytes has its E4M3 values first, and then an exponent for every 32 of them.
local function decoded(rows, m)
  if m.engram_encoding ~= byte_encoding then return rows end
  local groups = rows:size() // 33
  local codes, exponents = rows:split(32 * groups, groups)
  local runs = concat { exponents:reshape(-1, groups, 1), codes:reshape(-1, groups, 32) }
  return runs:reshape(rows:shape()):bytes_as "MXFP8"
end

local function joined_gate(find)
  local query, key = find "engram.q_weight", find "engram.k_weight"
  local products, factors = query:values(), key:values()
  for index, factor in ipairs(factors) do products[index] = products[index] * factor end
  return constant(products):reshape(query:shape())
end

---@type Family
engram.family = {
  settings = {
    engram_layers = setting.list({ "ple.layers", "engram.layer_ids" }, "engram_layer_ids"),
    ngram_size = setting.count({ "ple.ngram_size", "engram.max_ngram_size" },
      "engram_max_ngram_size", function(m) return m.engram_encoding and 4 or nil end),
    ngram_heads = setting.count({ "ple.heads_per_ngram", "engram.head_count" }, "engram_n_heads",
      function(m) return #m.primes // #m.engram_layers // (m.ngram_size - 1) end),
    engram_row_size = setting.count({ "embedding_length_per_layer_input", "engram.key_length" },
      "engram_head_dim", false),
    engram_encoding = setting.text("engram.encoding", false, false),
    primes = setting.list({ "ple.head_vocab_sizes", "engram.primes" }, primes),
    offsets = setting.list({ "ple.head_offsets", "engram.offsets" }, offsets,
      offsets_in_each_table),
    multipliers = setting.list({ "ple.layer_multipliers", "engram.multipliers" }, multipliers),
    token_map = setting.list("engram.token_map", token_map),
    padding_token = setting.integer({ "engram.pad_token_id", "engram.pad_id" },
      { "engram_pad_token_id", "engram_pad_id" }),
  },
  tensors = {
    per_layer_token_embd = joined_tables,
    engram_embd = false,
    engram_kv = { "engram.wkv", gguf = { "engram_kv", "engram_wkv" } },
    engram_gate = joined_gate,
    engram_q = { gguf = { "engram_q", "engram_q_norm" } },
    engram_k = { gguf = { "engram_k", "engram_k_norm" } },
  },
}

local function part_for(layer, list, length)
  for place, index in ipairs(layer.engram_layers) do
    local first = (place - 1) * length + 1
    if index == layer.index then
      return integers { table.unpack(list, first, first + length - 1) }
    end
  end
  error(("layer %d has an engram's tensors, and is not among its layers"):format(layer.index))
end

local function row_numbers(layer, tokens)
  local size, padding = layer.ngram_size, layer.padding_token
  -- The files that name an encoding have folded it already.
  if not layer.engram_encoding then padding = layer.token_map[padding + 1] end
  local folded = lookup(integers(layer.token_map):reshape(-1, 1), tokens)
  local recent = (history(folded - padding, size - 1) + padding):flatten()
  local terms = recent:slice(0, size - 1, size, -1) * part_for(layer, layer.multipliers, size)
  local hash, hashes = terms:slice(0, 0, 1), {}
  for back = 1, size - 1 do
    hash = hash ~ terms:slice(0, back, 1)
    hashes[back] = hash:broadcast(layer.ngram_heads)
  end
  local count = rows_per_layer(layer)
  return concat(hashes) % part_for(layer, layer.primes, count)
    + part_for(layer, layer.offsets, count)
end

---@param layer Scope
---@param tokens Value
---@param state Value [streams, width]
---@return Value
function engram.added_to(layer, tokens, state)
  local rows = layer:has "engram_embd" and decoded(layer.engram_embd, layer)
    or layer.model.per_layer_token_embd
  rows:expect(rows:size(0), layer.engram_row_size or rows:size())
  rows = lookup(rows, row_numbers(layer, tokens))
  local keys, value = layer.engram_kv(rows:flatten()):split(state:flatten():size(), layer.width)
  local gate = layer:has "engram_q" and layer.engram_q * layer.engram_k or layer.engram_gate
  local agreement = (rms_norm(state, nil, layer.eps) * gate:reshape(state:shape())
    * rms_norm(keys:reshape(state:shape()), nil, layer.eps)):sum() * layer.width ^ -0.5
  local root = sqrt(max(abs(agreement), 1e-6))
  return state + sigmoid(where(less(agreement, 0), -root, root)) * value
end

return engram
