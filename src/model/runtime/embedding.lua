-- Decides whether a checkpoint is loaded to embed or score texts, and how it pools their tokens.
local checks = require "checks"
local definition = require "definition"
local dense = require "dense"

local embedding = {
  ---`second_segment` of model.h is this bit.
  segment_bit = 30,
  ---Whether the checkpoint lifts a decoder's causal mask.
  reads_both_ways = false,
}

-- GGUF's numbers, which but for `rank` are also those of the C++ `Pooling`.
local kinds = { none = 0, mean = 1, cls = 2, lasttoken = 3, rank = 4 }
local known_modules = { Transformer = true, Pooling = true, Dense = true, Normalize = true }
local normalises_key = "myna.normalises_embeddings"
local causal_key = "attention.causal"

---Adds what any architecture needs in order to embed.
---@param architecture Architecture
function embedding.attach(architecture)
  definition.inherit(architecture, dense.family())
  if architecture.is_encoder or architecture.settings[causal_key] then return end
  architecture.settings[causal_key] = definition.setting.flag(causal_key, "is_causal", true)
end

---@param architecture Architecture
---@param model table
function embedding.read_mask(architecture, model)
  embedding.reads_both_ways = not (architecture.is_encoder or model[causal_key])
end

-- Older configs have a flag for each mode, as pooling_mode_mean_tokens.
local function stated_mode(config)
  local modes = { table.unpack(checks.list(config.pooling_mode)) }
  for _, key in ipairs(checks.sorted_keys(config)) do
    local mode = config[key] and string.match(key, "^pooling_mode_(.*)")
    if mode then table.insert(modes, (string.gsub(mode, "_tokens?$", ""))) end
  end
  local mode = table.concat(modes, " and ")
  return kinds[mode] or checks.fail("the pooling '%s' is not handled; see --pooling", mode)
end

local function declared(options, request)
  if options.is_gguf then
    return options.values[options.name .. ".pooling_type"], options.values[normalises_key] ~= false
  end
  local modules = options.values["modules.json"]
  if type(modules) ~= "table" or type(modules.Pooling) ~= "table" then return nil, false end
  for _, module in ipairs(checks.sorted_keys(modules)) do
    if not known_modules[module] then
      checks.fail("modules.json lists a %s module, which is not handled", module)
    end
  end
  return request.pooling or stated_mode(modules.Pooling), modules.Normalize ~= nil
end

---@param architecture Architecture
---@param options Options
---@param request Request
---@param model table
---@return table? # The fields of the C++ `Embedder`; nothing for a model that generates.
function embedding.plan(architecture, options, request, model)
  local pooling, normalises = declared(options, request)
  local gives_scores = model:has "classifier"
  local is_encoder = architecture.is_encoder or embedding.reads_both_ways
  if pooling == kinds.none and not is_encoder then pooling = nil end
  local is_asked = request.pooling or request.embeds
  if not (pooling or is_asked or gives_scores or is_encoder) then return nil end
  if math.type(pooling or 0) ~= "integer" or (pooling or 0) < 0 or (pooling or 0) > kinds.rank then
    checks.fail("the pooling type %s is unknown", tostring(pooling))
  end
  if pooling == kinds.rank and not gives_scores then
    checks.fail("the checkpoint ranks texts, and lacks a classifier's tensors")
  end
  if gives_scores then
    pooling, normalises = architecture.is_encoder and kinds.cls or kinds.lasttoken, false
  end
  pooling = request.pooling or pooling or is_encoder and kinds.mean or kinds.lasttoken

  native.set_metadata(options.name .. ".pooling_type", gives_scores and kinds.rank or pooling)
  if not (normalises or gives_scores) then native.set_metadata(normalises_key, false) end
  return {
    pooling = pooling, normalises = normalises, gives_scores = gives_scores,
    is_bidirectional = is_encoder,
  }
end

---@param model table
---@param pooled Value
---@param plan table
---@return Value # The embedding, before it is normalised.
function embedding.project(model, pooled, plan)
  return dense.apply(model, pooled, plan.pooling == kinds.mean and not plan.is_bidirectional)
end

---What `plan` gives for a decision model whose head reads each token.
---@param architecture Architecture
---@return table
function embedding.by_token(architecture)
  local is_bidirectional = architecture.is_encoder or embedding.reads_both_ways
  return { pooling = kinds.none, is_bidirectional = is_bidirectional }
end

return embedding
