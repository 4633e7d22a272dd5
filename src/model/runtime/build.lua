-- Binds a checkpoint to an architecture: builds each entry point, then checks that nothing in the
-- checkpoint was overlooked.
local checks = require "checks"
local files = require "files"
local new_model = require "scopes"
local new_options = require "options"
local new_settings = require "settings"
local new_tensors = require "tensors"

local build = {}

local function build_entry(name, body, model)
  native.begin_entry(name)
  native.finish_entry(body(model, native.token_ids()))
end

---@return integer # The size of the vocabulary.
local function build_generate(loading, model, exposes_layers)
  local layer_outputs, vocabulary_size = {}, 0
  if exposes_layers then
    loading.on_layer_end = function() table.insert(layer_outputs, native.last_value()) end
  end
  build_entry("generate", function(_, tokens)
    local logits = loading.architecture.forward(model, tokens)
    if type(logits) ~= "userdata" or #logits:shape() ~= 1 then
      checks.fail("forward must return the logits, a value with one axis")
    end
    vocabulary_size = logits:size()
    if native.has_token_rows(logits) then logits = native.select_outputs(logits) end
    return logits, table.unpack(layer_outputs)
  end, model)
  loading.on_layer_end = function() end
  return vocabulary_size
end

---Gives the fields of the C++ `Model` that are plain numbers.
---@param file integer
---@param stated table config.json, or the keys of a GGUF file.
---@param is_gguf boolean
---@param context_length integer
---@param exposes_layers boolean
function build.model(file, stated, is_gguf, context_length, exposes_layers)
  local architecture = files.architecture(file)
  local options = new_options(stated, is_gguf)
  local loading = {
    architecture = architecture,
    settings = new_settings(architecture, options),
    tensors = new_tensors(architecture, options),
    context_length = context_length,
    on_layer_end = function() end,
  }
  local model = new_model(loading)
  options:check_required(architecture)
  loading.tensors:check_unpacked()
  loading.settings:finish(model)
  native.set_metadata("general.architecture", architecture.name)

  -- The encoder comes first, since it gives the caches that the decoder reads their shapes.
  local entries, vocabulary_size = architecture.entries, 0
  if entries.generate then checks.fail("the entry point 'generate' is given as 'forward'") end
  if entries.encode then build_entry("encode", entries.encode, model) end
  if architecture.forward then vocabulary_size = build_generate(loading, model, exposes_layers) end
  for _, name in ipairs(checks.sorted_keys(entries)) do
    if name ~= "encode" then build_entry(name, entries[name], model) end
  end

  local context_is_fixed = architecture.settings.context_is_fixed and model.context_is_fixed
  options:check_unread(architecture)
  loading.tensors:check_all_used(model)
  return model.context_length, context_is_fixed, vocabulary_size, model.width, model.layer_count
end

return build
