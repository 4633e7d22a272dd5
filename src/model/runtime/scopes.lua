-- The objects through which a file sees its model: `m`, and each layer. Reading a field gives a
-- setting's value there, or the weights of that name.
local caches = require "caches"
local checks = require "checks"

local stack_options = { gguf_prefix = "string", layer_prefix = "string|table" }

---@class Loading
---@field architecture Architecture
---@field settings Settings
---@field tensors Tensors
---@field context_length integer What the user asked for, or 0.
---@field depends_on_context boolean?
---@field context_limit integer? The positions that the graph was built for.
---@field embeds boolean?
---@field final_state Value? What a decoder's head would have read.
---@field on_layer_end fun()

local function new_scope(loading, place, fields)
  local architecture, scope = loading.architecture, {}
  loading.tensors.places[scope] = place
  fields.model = fields.model or scope
  fields.has = native.keep_frame(function(_, name)
    return loading.tensors:has(name, place, scope)
  end)
  fields.cache = native.keep_frame(function(_, options)
    return caches.find(place.gguf_prefix, options)
  end)
  return setmetatable(scope, {
    __index = function(_, name)
      if architecture.settings[name] ~= nil then
        return loading.settings:value(name, fields.model, scope, fields.index)
      elseif architecture.tensors[name] ~= nil then
        return loading.tensors:weights(name, place, scope)
      elseif name == "context_in_use" then
        loading.depends_on_context = true
        return loading.context_length > 0 and loading.context_length or fields.model.context_length
      end
      return fields[name] or checks.unknown("setting or tensor", name, architecture.settings,
        architecture.tensors, fields)
    end,
    __newindex = function(_, name) checks.fail("cannot assign to '%s'; use a local", name) end,
  })
end

-- Those that the checkpoint uses come first, so that messages give names as they would be stored.
local function prefixes_in_use(loading, layer_prefixes)
  local prefixes = {}
  for _, prefix in ipairs(loading.architecture.prefixes) do
    for _, layer_prefix in ipairs(layer_prefixes) do
      local start = prefix .. string.gsub(layer_prefix, "%%d.*", "")
      local is_used = string.find(loading.tensors.listing, "\n" .. start, 1, true)
      table.insert(prefixes, is_used and 1 or #prefixes + 1, prefix .. layer_prefix)
    end
  end
  return prefixes
end

---@param loading Loading
---@return table # The scope of the whole model.
return function(loading)
  local fields, stack_prefixes = {}, {}
  local whole = { gguf_prefix = "", prefixes = loading.architecture.prefixes }
  local model = new_scope(loading, whole, fields)

  local function layer(_, index, stack)
    stack = checks.fields("stack option", stack, stack_options)
    local name = stack.gguf_prefix or "blk.%d."
    stack_prefixes[name] = stack_prefixes[name] or prefixes_in_use(loading,
      checks.list(stack.layer_prefix or loading.architecture.layer_prefix or "layers.%d."))
    local place = { stack = name, gguf_prefix = string.format(name, index), prefixes = {} }
    for i, prefix in ipairs(stack_prefixes[name]) do
      place.prefixes[i] = string.format(prefix, index)
    end
    return new_scope(loading, place, { index = index, model = model })
  end

  fields.layer = native.keep_frame(layer)

  fields.layers = native.keep_frame(function(_, stack, count)
    local index = -1
    count = count or model.layer_count
    return function()
      if index >= 0 then loading.on_layer_end() end
      index = index + 1
      native.set_layer(index < count and index or -1)
      return index < count and layer(model, index, stack) or nil
    end
  end)

  function fields.embeds_with(_, state)
    loading.final_state = state
    return loading.embeds == true
  end

  function fields.limit_context(_, default)
    local asked = loading.context_length > 0 and loading.context_length or default
    loading.context_limit, loading.depends_on_context = math.min(asked, model.context_length), true
    return loading.context_limit
  end

  function fields.folded_tokens() return native.folded_tokens() end

  fields.each_layer = native.keep_frame(function(_, compute)
    local list = {}
    for index = 0, model.layer_count - 1 do list[index + 1] = compute(index) end
    return list
  end)

  return model
end
