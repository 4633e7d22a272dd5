-- Finds the tensors that a file names, in either kind of checkpoint, and keeps count of those used.
local checks = require "checks"
local merge_adapter = require "adapters"
local values = require "values"

-- Tensors that show weights to be packed by a library of their own.
local packing_signs = {
  "*.qweight", "*.weight_packed", "*.weight_scale*", "*.absmax", "*.SCB", "*.scales", "*.W_q",
}

---@class Place The whole model, or one layer.
---@field gguf_prefix string
---@field prefixes string[] In a Hugging Face checkpoint.
---@field stack string? The same for all the layers of a stack.

---@class Found
---@field weight Value?
---@field bias Value?
---@field stored { weight: string[], bias: string[] } What each is made from.
---@field sought string? The first name that was looked for.

---@class Tensors
---@field architecture Architecture
---@field options Options
---@field places table<table, Place> Of each scope.
local Tensors = {}
Tensors.__index = Tensors

local function source_fields(source)
  if type(source) == "function" then return { make = source } end
  return checks.list(source)
end

function Tensors:first_stored(found, part, prefixes, names)
  for _, name in ipairs(names) do
    for _, prefix in ipairs(prefixes) do
      if self.stored[prefix .. name] then
        table.insert(found.stored[part], prefix .. name)
        return native.stored(prefix .. name)
      end
    end
  end
end

function Tensors:find_pair(found, prefixes, names)
  for _, name in ipairs(names) do
    found.sought = found.sought or name
    local weight = self:first_stored(found, "weight", prefixes, { name .. ".weight", name })
    local bias = self:first_stored(found, "bias", prefixes, { name .. ".bias" })
    if weight or bias then return weight, bias end
  end
end

function Tensors:find_converted(found, source, place, scope)
  local function find(...)
    local names = { ... }
    local elsewhere = self.places[names[1]] and self.places[table.remove(names, 1)]
    return self:find_pair(found, (elsewhere or place).prefixes, names)
  end
  local weight, bias
  if source.make then
    weight, bias = source.make(find, scope, self.options.values)
  else
    weight, bias = find(table.unpack(source))
  end
  bias = bias or self:first_stored(found, "bias", place.prefixes, checks.list(source.bias))
  if not source.view then return weight, bias end
  return weight and source.view(weight, scope), bias and source.view(bias, scope)
end

---@return Found
function Tensors:find(name, place, scope)
  local key = place.gguf_prefix .. name
  if self.found[key] then return self.found[key] end
  local found = { stored = { weight = {}, bias = {} } }
  local source = source_fields(self.architecture.tensors[name])
  local gguf_names = checks.list(source.gguf or name)
  if self.options.is_gguf then
    found.weight, found.bias = self:find_pair(found, { place.gguf_prefix }, gguf_names)
    merge_adapter(self, found, source, place, scope)
  else
    found.weight, found.bias = self:find_converted(found, source, place, scope)
  end
  found.name, found.source = place.gguf_prefix .. gguf_names[1], source
  self.found[key] = found
  return found
end

function Tensors:fail_missing(found, place, suffix)
  if self.options.is_gguf or not found.sought then
    checks.fail("the checkpoint lacks the tensor %s%s", found.name, suffix)
  end
  checks.fail("the checkpoint lacks the tensor %s%s%s, needed for %s", place.prefixes[1],
    found.sought, suffix, found.name)
end

function Tensors:use(found, part)
  if not found[part] or not found.stored[part] then return found[part] end
  for _, name in ipairs(found.stored[part]) do self.used[name] = true end
  found.stored[part] = nil
  local is_bare = found.source.bare and part == "weight"
  native.present(is_bare and found.name or found.name .. "." .. part, found[part])
  return found[part]
end

---@param name string
---@param place Place
---@param scope table
---@return boolean
function Tensors:has(name, place, scope)
  if self.architecture.tensors[name] == nil then return false end
  local found = self:find(name, place, scope)
  return (found.weight or found.bias) ~= nil
end

-- Biases are optional, but one that only some layers have was lost from the others.
function Tensors:check_bias(name, found, place)
  if found.source.biased and not found.bias then self:fail_missing(found, place, ".bias") end
  if not place.stack or found.source.biased == false then return end
  local first = self.first_in_stack[place.stack .. name] or { found, place }
  self.first_in_stack[place.stack .. name] = first
  if first[1].bias and not found.bias then self:fail_missing(found, place, ".bias") end
  if found.bias and not first[1].bias then self:fail_missing(first[1], first[2], ".bias") end
end

---@param name string
---@param place Place
---@param scope table
---@return Weights
function Tensors:weights(name, place, scope)
  local found = self:find(name, place, scope)
  local suffix = found.source.bare and "" or ".weight"
  if not (found.weight or found.bias) then self:fail_missing(found, place, suffix) end
  self:check_bias(name, found, place)
  return values.weights(function(part)
    if part == "weight" and not found.weight then self:fail_missing(found, place, suffix) end
    return self:use(found, part)
  end)
end

function Tensors:check_unpacked()
  local packing = not self.options.is_gguf and self.options.values.quantization_config
  if type(packing) ~= "table" then return end
  for _, name in ipairs(self.names) do
    for _, sign in ipairs(packing_signs) do
      if checks.matches(name, sign) then
        checks.fail("the weights are quantized by %s, which myna does not read (see %s); use the "
          .. "original checkpoint or a GGUF", tostring(packing.quant_method or "a library"), name)
      end
    end
  end
end

---@param model table
---@param also_skipped string[]
function Tensors:check_all_used(model, also_skipped)
  local patterns, unused = { table.unpack(also_skipped) }, {}
  for _, skip in ipairs(self.architecture.skips) do
    for _, pattern in ipairs(type(skip) == "function" and skip(model) or { skip }) do
      patterns[#patterns + 1] = pattern
    end
  end
  for _, name in ipairs(self.names) do
    local is_accounted = self.used[name]
    for _, pattern in ipairs(patterns) do
      is_accounted = is_accounted or checks.matches(name, pattern)
    end
    if not is_accounted then unused[#unused + 1] = name end
  end
  if #unused == 0 then return end
  checks.fail("the checkpoint has tensors that %s does not use: %s%s. Use them, or list them in "
    .. "'skips'", self.architecture.name, table.concat(unused, ", ", 1, math.min(#unused, 4)),
    #unused > 4 and string.format(" and %d more", #unused - 4) or "")
end

---@param architecture Architecture
---@param options Options
---@return Tensors
return function(architecture, options)
  local tensors = {
    architecture = architecture, options = options, names = native.stored_names(),
    stored = {}, used = {}, found = {}, places = {}, first_in_stack = {},
  }
  for _, name in ipairs(tensors.names) do tensors.stored[name] = true end
  tensors.listing = "\n" .. table.concat(tensors.names, "\n")
  return setmetatable(tensors, Tensors)
end
