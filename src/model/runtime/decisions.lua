-- Decision models: joins a family of architectures/decisions to its backbone while a model loads,
-- and runs the family's `decide` for a request.
local checks = require "checks"
local definition = require "definition"
local files = require "files"

local decisions = {}

---@class DecisionFamily docs/decisions.md describes the fields.
---@field template string
---@field decide fun(model: Decider, request: DecisionRequest): Distribution[]
---@field adds Family?
---@field rows (fun(m: Scope, state: Value): Value)?
---@field head { [1]: string, [2]: function }[]?
---@field head_rows integer?
---@field longest_prompt integer?
---@field companion string?

local family_fields = {
  template = "string", decide = "function", adds = "table", rows = "function", head = "table",
  head_rows = "number", longest_prompt = "number", companion = "string",
}

local folder = "decisions/"

---@return DecisionFamily
local function family_named(name)
  local known = files.modules_in(folder)
  if not known[name] then checks.unknown("decision type", name, known) end
  local family = checks.fields("field", files.module(known[name]), family_fields)
  if not (family.template and family.decide) then
    checks.fail("the decision family %s needs a template and a decide function", name)
  end
  return family
end

-- A checkpoint has no key for its type, and is known by the config of its head.
local function type_by_companion(config)
  for _, key in ipairs(checks.sorted_keys(config)) do
    if checks.matches(key, "*_head_config.json") then
      for _, name in ipairs(checks.sorted_keys(files.modules_in(folder))) do
        if family_named(name).companion == key then return name end
      end
    end
  end
end

-- Declared as settings, they are checked, can be overridden, and count as read.
local function declare_temperatures(architecture, keys)
  for _, full_key in ipairs(checks.sorted_keys(keys)) do
    local key = string.match(full_key, "%.(decision%.temperature%..*)")
    if key then architecture.settings[key] = definition.setting.number(key) end
  end
end

---Adds to the architecture what the checkpoint's family needs, if it is a decision model.
---@param architecture Architecture
---@param options Options
---@param overrides table<string, any>
---@return DecisionFamily?
function decisions.attach(architecture, options, overrides)
  local key = options.name .. ".decision.type"
  local name = overrides[key] or overrides["*.decision.type"] or options.stated[key]
    or type_by_companion(options.stated)
  declare_temperatures(architecture, options.stated)
  declare_temperatures(architecture, overrides)
  if not name then return nil end

  local family = family_named(name)
  native.blame(architecture.file, architecture.line)
  definition.inherit(architecture, family.adds or {})
  architecture.settings["decision.type"] = definition.setting.text("decision.type", false, name)
  return family
end

---Hands on the settings that `decide` reads, and builds the head as a program of its own.
---@param family DecisionFamily?
---@param architecture Architecture
---@param options Options
---@param model table
function decisions.build(family, architecture, options, model)
  for _, name in ipairs(checks.sorted_keys(architecture.settings)) do
    local setting = definition.setting_of(architecture.settings[name])
    local key = setting and setting.keys[1] or ""
    if checks.matches(key, "decision.temperature.*") and model[name] <= 0 then
      checks.fail("%s.%s must be above 0", options.name, key)
    end
    if checks.matches(key, "decision.*") then
      native.set_metadata(options.name .. "." .. key, model[name])
    end
  end
  if not family then return end
  for _, entry in ipairs(family.head or {}) do
    native.begin_entry(entry[1])
    native.finish_entry(entry[2](model, native.token_ids()))
  end
  native.finish_decisions(model["decision.type"], family.template, family.rows ~= nil,
    family.longest_prompt or 0, family.head_rows or 0)
end

local render_options = {
  sorted = "boolean", blanks = "string", in_chat = "boolean", marks = "table",
}

local function split(text, separator)
  local parts, start = {}, 1
  repeat
    local found = separator ~= "" and string.find(text, separator, start, true)
    parts[#parts + 1] = string.sub(text, start, found and found - 1 or -1)
    start = found and found + #separator
  until not start
  return parts
end

---@return Decider
local function new_decider(family, settings, architecture_name)
  ---@class Decider What a family's `decide` works with; docs/decisions.md describes it.
  local model = { split = split }
  for name in string.gmatch("token kind members json logits rows run mean row numbers", "%S+") do
    model[name] = native["decision_" .. name]
  end
  function model.setting(key) return settings[architecture_name .. "." .. key] end
  function model.refuse(question, message) native.decision_refuse(question.id, message) end
  function model.render_pieces(variables, options)
    options = checks.fields("render option", options, render_options)
    return native.decision_render(family.template, variables, options.sorted, options.blanks or "",
      options.in_chat, options.marks or {})
  end
  function model.render(variables, options)
    return model.render_pieces(variables, options)[1].tokens
  end
  return model
end

---@param name string The family's.
---@param settings table<string, any> The model's GGUF keys.
---@param request DecisionRequest
---@return Distribution[]
function decisions.decide(name, settings, request)
  local family = family_named(name)
  return family.decide(new_decider(family, settings, settings["general.architecture"]), request)
end

return decisions
