-- What a file declares: `architecture { ... }` and `setting.*`, checked and merged with the
-- families that it extends.
local checks = require "checks"

local definition = {}

---@class Setting
---@field type string
---@field keys string[] Its GGUF keys; the first is the one written.
---@field from string[]|function
---@field default any

---@class Architecture
---@field name string
---@field classes string[]
---@field look_alikes table<string, string>
---@field telltale string
---@field variants table<string, fun(m: table): boolean>
---@field settings table<string, any>
---@field defaults table<string, any>
---@field spellings table<string, string>
---@field requires table<string, any>
---@field ignores string[]
---@field prefixes string[]
---@field layer_prefix string|string[]
---@field tensors table<string, any>
---@field skips (string|function)[]
---@field forward function
---@field score function?
---@field draft function?
---@field is_encoder boolean?
---@field entries table<string, function>
---@field file string
---@field line integer

local family_fields = {
  extends = "table", settings = "table", defaults = "table", requires = "table", ignores = "table",
  prefixes = "table", layer_prefix = "string|table", tensors = "table", skips = "table",
  forward = "function", score = "function", entries = "table", is_encoder = "boolean",
  name = "string", classes = "table", look_alikes = "table", variants = "table",
  telltale = "string", draft = "function", spellings = "table",
}
local tensor_fields = {
  view = "function", bias = "string|table", biased = "boolean", gguf = "string|table",
  bare = "boolean", make = "function",
}
local merged_maps = { "settings", "defaults", "spellings", "requires", "tensors", "entries" }
local joined_lists = { "ignores", "prefixes", "skips" }
local replaced_fields = { "layer_prefix", "forward", "score", "draft", "is_encoder" }

-- Keyed by the tables that files hold, so that a file cannot forge or alter one.
local settings, architectures = {}, {}

---@param value any
---@return Setting?
function definition.setting_of(value) return settings[value] end

---@param value any
---@return Architecture?
function definition.of(value) return architectures[value] end

definition.setting = {}
for type_name in string.gmatch("count integer number flag text list any", "%S+") do
  definition.setting[type_name] = function(keys, from, default)
    local handle = {}
    from = type(from) == "function" and from or checks.list(from)
    settings[handle] = {
      type = type_name, keys = checks.list(keys), from = from, default = default,
    }
    return handle
  end
end

local function inherit(whole, family)
  checks.fields("field", family, family_fields)
  for _, base in ipairs(family.extends or {}) do inherit(whole, base) end
  for _, field in ipairs(merged_maps) do
    for key, value in pairs(family[field] or {}) do whole[field][key] = value end
  end
  for _, field in ipairs(joined_lists) do
    for _, item in ipairs(family[field] or {}) do table.insert(whole[field], item) end
  end
  for _, field in ipairs(replaced_fields) do
    if family[field] ~= nil then whole[field] = family[field] end
  end
end

---Adds a family to an architecture that is already made.
---@type fun(whole: Architecture, family: table)
definition.inherit = inherit

local function check_names(whole)
  for _, name in ipairs { "layer_count", "width", "context_length" } do
    if whole.settings[name] == nil then checks.fail("the setting '%s' must be declared", name) end
  end
  for _, name in ipairs(checks.sorted_keys(whole.defaults)) do
    if whole.settings[name] == nil then checks.unknown("setting", name, whole.settings) end
  end
  for _, name in ipairs(checks.sorted_keys(whole.tensors)) do
    if whole.settings[name] ~= nil then checks.fail("'%s' is both a setting and a tensor", name) end
    local source = whole.tensors[name]
    if type(source) == "table" then checks.fields("tensor option", source, tensor_fields) end
  end
end

---@param fields table
---@return table # Can itself be extended.
definition.architecture = native.keep_frame(function(fields)
  local whole = { prefixes = { "" }, ignores = {}, skips = {} }
  for _, field in ipairs(merged_maps) do whole[field] = {} end
  inherit(whole, fields)
  if not fields.name then checks.fail("an architecture needs a name") end
  if not whole.forward then checks.fail("an architecture needs a forward function") end
  if fields.extends and next(fields.extends) and not fields.extends[1] then
    checks.fail("extends takes a list, as in 'extends = { decoder }'")
  end
  check_names(whole)
  whole.name, whole.classes = fields.name, fields.classes or {}
  whole.look_alikes, whole.variants = fields.look_alikes or {}, fields.variants or {}
  whole.telltale = fields.telltale or ""
  whole.file, whole.line = native.running_line()
  architectures[fields] = whole
  return fields
end)

return definition
