-- Gives settings their values, from the keys of a GGUF file or from config.json.
local checks = require "checks"
local definition = require "definition"

local function as_integer(value) return type(value) == "number" and math.tointeger(value) or nil end

-- Each gives the value in its proper form, or nil where it does not fit.
local types = {
  count = { "a positive integer", function(value)
    local count = as_integer(value)
    return count and count > 0 and count < 1 << 31 and count or nil
  end },
  integer = { "an integer", as_integer },
  number = { "a finite number", function(value)
    return type(value) == "number" and value - value == 0 and value + 0.0 or nil
  end },
  flag = { "true or false", function(value)
    if type(value) == "boolean" then return value end
    if value == 0 or value == 1 then return value == 1 end
  end },
  text = { "a string", function(value) return type(value) == "string" and value or nil end },
  list = { "a list", function(value) return type(value) == "table" and value or nil end },
  any = { "anything", function(value) return value end },
}

local function is_whole_list(setting) return setting.type == "list" or setting.type == "any" end

local function converted(setting, value, origin)
  local description, convert = table.unpack(types[setting.type])
  local function checked(item)
    local result = convert(item)
    if result == nil then
      checks.fail("%s must be %s, not %s", origin, description,
        type(item) == "table" and "a list" or string.format("%q", item))
    end
    return result
  end
  if is_whole_list(setting) or type(value) ~= "table" or #value == 0 then return checked(value) end
  local list = {}
  for index, item in ipairs(value) do list[index] = checked(item) end
  return list
end

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for index = 1, math.max(#a, #b) do
    if a[index] ~= b[index] then return false end
  end
  return true
end

local function is_own_key(key) return string.find(key, "^myna%.") ~= nil end

---@class Settings
---@field architecture Architecture
---@field options Options
local Settings = {}
Settings.__index = Settings

function Settings:full_key(key)
  if string.sub(key, 1, 1) == "/" then return string.sub(key, 2) end
  return is_own_key(key) and key or self.options.name .. "." .. key
end

-- The value that the checkpoint states, and what to call it in a message.
function Settings:stated(name, setting, model)
  local values, keys = self.options.values, {}
  if self.options.is_gguf then
    for index, key in ipairs(setting.keys) do keys[index] = self:full_key(key) end
    local spelling = self.architecture.spellings[setting.keys[1] or ""]
    keys[#keys + 1] = spelling and self:full_key(spelling)
  elseif type(setting.from) == "table" then
    keys = setting.from
  end
  local value
  local origin = keys[1] or "the setting " .. name
  if not self.options.is_gguf and type(setting.from) == "function" then
    value = setting.from(values, model)
  end
  for _, key in ipairs(keys) do
    local found = values[key]
    if value == nil and (found or setting.type == "flag") and found ~= nil then
      value, origin = found, key
    end
  end
  if value == false and setting.type ~= "flag" then value = nil end
  return value, (self.options.is_gguf and "the GGUF key " or "config.json: ") .. origin
end

function Settings:overridden(setting)
  for _, key in ipairs(setting.keys) do
    for _, name in ipairs { self:full_key(key), "*." .. key } do
      if self.overrides[name] ~= nil then
        self.used_overrides[name] = true
        return self.overrides[name], "the override of " .. self:full_key(key)
      end
    end
  end
end

function Settings:default(name, setting, model)
  local default = self.architecture.defaults[name]
  if default == nil then default = setting.default end
  if type(default) == "function" then return default(model) end
  return default
end

function Settings:resolve(name, setting, model)
  local value, origin = self:overridden(setting)
  -- The checkpoint's own is read in any case, so that it does not count as overlooked.
  local stated, stated_origin = self:stated(name, setting, model)
  if value == nil then value, origin = stated, stated_origin end
  local is_stated = value ~= nil
  if not is_stated then value = self:default(name, setting, model) end
  if value == nil then checks.fail("%s is missing", origin) end
  if not is_stated and value == false then return false, false end
  return converted(setting, value, origin), is_stated
end

---@param name string
---@param model table The scope of the whole model.
---@param scope table The scope that asks: the model or a layer.
---@param layer integer?
function Settings:value(name, model, scope, layer)
  local declared = self.architecture.settings[name]
  local setting = definition.setting_of(declared)
  if not setting then
    if self.architecture.defaults[name] ~= nil then declared = self.architecture.defaults[name] end
    if type(declared) == "function" then return declared(scope) end
    return declared
  end
  if self.known[name] == nil then
    if self.pending[name] then checks.fail("the setting '%s' depends on itself", name) end
    self.pending[name] = true
    self.known[name], self.is_stated[name] = self:resolve(name, setting, model)
  end
  local value = self.known[name]
  if not layer or type(value) ~= "table" or is_whole_list(setting) then return value end
  if value[layer + 1] == nil then
    checks.fail("the setting '%s' has %d values, and none for layer %d", name, #value, layer)
  end
  return value[layer + 1]
end

---Checks every setting, used or not, and writes its GGUF key unless the checkpoint has that.
function Settings:finish(model)
  for _, name in ipairs(checks.sorted_keys(self.architecture.settings)) do
    local setting = definition.setting_of(self.architecture.settings[name])
    local value = setting and self:value(name, model, model)
    local is_new = setting and (not self.options.is_gguf or self:overridden(setting) ~= nil)
    local key = is_new and setting.keys[1]
    if key then
      -- Other engines have their own defaults, and know none of myna's keys.
      local needed = self.is_stated[name] or (value and self.architecture.defaults[name] ~= nil)
      if is_own_key(key) then needed = not same(value, self:default(name, setting, model)) end
      if needed then native.set_metadata(self:full_key(key), value) end
    end
  end
  for _, key in ipairs(checks.sorted_keys(self.overrides)) do
    if not self.used_overrides[key] and not checks.matches(key, "tokenizer.*") then
      checks.fail("%s has no setting with the key %s to override", self.architecture.name, key)
    end
  end
end

---@param architecture Architecture
---@param options Options
---@param overrides table<string, any> By GGUF key.
---@return Settings
return function(architecture, options, overrides)
  return setmetatable({
    architecture = architecture, options = options, overrides = overrides, used_overrides = {},
    known = {}, pending = {}, is_stated = {},
  }, Settings)
end
