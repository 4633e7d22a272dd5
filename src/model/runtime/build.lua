-- Binds a checkpoint to an architecture: builds each entry point, then checks that nothing in the
-- checkpoint was overlooked.
local checks = require "checks"
local decisions = require "decisions"
local drafting = require "drafting"
local embedding = require "embedding"
local files = require "files"
local new_model = require "scopes"
local new_options = require "options"
local new_settings = require "settings"
local new_tensors = require "tensors"

local build = {}

local unused_by_embedders = { "output.*", "*lm_head.*", "embed_out.*" }

---@class Request The C++ `ModelOptions`.
---@field context_length integer
---@field exposes_layers boolean
---@field embeds boolean
---@field drafts boolean
---@field pooling integer?
---@field overrides table<string, any>

local function build_entry(name, body, model)
  native.begin_entry(name)
  native.finish_entry(body(model, native.token_ids()))
end

---@return Value result
---@return Value[] # The output of each layer, if they are asked for.
local function run_forward(loading, model, tokens, request)
  local layer_outputs = {}
  if request.exposes_layers then
    loading.on_layer_end = function() table.insert(layer_outputs, native.last_value()) end
  end
  local result = loading.architecture.forward(model, tokens)
  loading.on_layer_end = function() end
  if type(result) ~= "userdata" or #result:shape() ~= 1 then
    checks.fail("forward must return the logits, a value with one axis")
  end
  return result, layer_outputs
end

local function build_generate(loading, model, request, description)
  build_entry("generate", function(_, tokens)
    local logits, layer_outputs = run_forward(loading, model, tokens, request)
    description.vocabulary_size = logits:size()
    if request.drafts then drafting.follow(loading, model, tokens) end
    if native.has_token_rows(logits) then logits = native.select_outputs(logits) end
    return logits, table.unpack(layer_outputs)
  end, model)
  if request.drafts then build_entry("draft", drafting.entry(loading.architecture), model) end
end

local function build_embed(loading, model, request, description)
  local architecture = loading.architecture
  build_entry("embed", function(_, tokens)
    local segment = 1 << embedding.segment_bit
    local ids = tokens - segment * native.apply("less_equal", segment, tokens)
    local result, layer_outputs = run_forward(loading, model, ids, request)
    local state = architecture.is_encoder and result or loading.final_state
    if not state or architecture.entries.encode then
      checks.fail("%s cannot embed texts", architecture.name)
    end
    local pooled = native.pool_spans(state)
    if loading.decision_rows then
      pooled = loading.decision_rows(model, pooled)
    elseif description.gives_scores then
      pooled = architecture.score and architecture.score(model, pooled) or model.classifier(pooled)
    else
      pooled = embedding.project(model, pooled, description)
    end
    description.pooled_width = pooled:size()
    description.vocabulary_size = model.token_embd:size(0)
    return pooled, table.unpack(layer_outputs)
  end, model)
end

---Gives the fields of the C++ `Model` and `Embedder` that are plain numbers.
---@param file integer
---@param stated table config.json, or the keys of a GGUF file.
---@param is_gguf boolean
---@param request Request
---@return table
function build.model(file, stated, is_gguf, request)
  local architecture = files.architecture(file)
  local options = new_options(stated, is_gguf)
  local stated_name = is_gguf and stated["general.architecture"]
  options.name = architecture.variants[stated_name] and stated_name or architecture.name
  embedding.attach(architecture)
  local family = decisions.attach(architecture, options, request.overrides)
  local loading = {
    architecture = architecture,
    decision_rows = family and family.rows,
    settings = new_settings(architecture, options, request.overrides),
    tensors = new_tensors(architecture, options),
    context_length = request.context_length,
    on_layer_end = function() end,
  }
  local model = new_model(loading)
  options:check_required(architecture)
  loading.tensors:check_unpacked()
  for _, name in ipairs(checks.sorted_keys(is_gguf and {} or architecture.variants)) do
    if architecture.variants[name](model) then options.name = name end
  end
  loading.settings:finish(model)
  native.set_metadata("general.architecture", options.name)

  local entries = architecture.entries
  decisions.build(family, architecture, options, model)
  embedding.read_mask(architecture, model)
  local description = loading.decision_rows and embedding.by_token(architecture)
    or embedding.plan(architecture, options, request, model)
  loading.embeds, description = description ~= nil, description or {}
  if entries.generate or entries.embed then
    checks.fail("the entry points 'generate' and 'embed' are both made from 'forward'")
  end
  -- The encoder comes first, since it gives the caches that the decoder reads their shapes.
  if entries.encode then build_entry("encode", entries.encode, model) end
  local build_forward = loading.embeds and build_embed or build_generate
  build_forward(loading, model, request, description)
  for _, name in ipairs(checks.sorted_keys(entries)) do
    if name ~= "encode" then build_entry(name, entries[name], model) end
  end

  description.context_length = loading.context_limit or model.context_length
  description.context_is_fixed = loading.context_limit
    or architecture.settings.context_is_fixed and model.context_is_fixed
  description.width = model.width
  description.layers, description.depends_on_context = model.layer_count, loading.depends_on_context
  options:check_unread(architecture)
  loading.tensors:check_all_used(model, loading.embeds and unused_by_embedders or {})
  return description
end

return build
