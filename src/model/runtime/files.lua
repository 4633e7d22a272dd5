-- Runs architecture files and the modules that they require, each once.
local checks = require "checks"
local definition = require "definition"
local new_environment = require "environment"

local files = {}

---@type { module: string, path: string, text: string, is_built_in: boolean }[]
local sources = native.files()
local results, running, required = {}, {}, {}

local run

-- A user's file may build on the built-in one that it replaces. Built-in files see only each
-- other, so a library that myna adds later cannot collide with a user's of the same name.
local function require_from(user, name)
  local modules = {}
  for index, source in ipairs(sources) do
    if index ~= user and (source.is_built_in or not sources[user].is_built_in) then
      if source.module == name then
        table.insert(required[user], index)
        return run(index)
      end
      modules[source.module] = true
    end
  end
  checks.unknown("module", name, modules)
end

function run(index)
  local source = sources[index]
  if results[index] ~= nil then return results[index] end
  if running[index] then checks.fail("%s requires itself through another module", source.path) end
  running[index], required[index] = true, {}
  local environment = new_environment(function(name) return require_from(index, name) end)
  local chunk, problem = load(source.text, "@" .. source.path, "t", environment)
  if not chunk then
    local line, message = string.match(problem, ":(%d+): (.*)")
    native.blame(source.path, tonumber(line))
    checks.fail("%s", message or problem)
  end
  results[index] = chunk() or false
  return results[index]
end

---@param number integer The file's, from 0.
---@return Architecture
function files.architecture(number)
  local source = sources[number + 1]
  native.blame(source.path)
  local architecture = definition.of(run(number + 1))
  if not architecture then
    checks.fail("the file must end with 'return architecture { ... }'; a library belongs in lib/")
  end
  native.blame(architecture.file, architecture.line)
  return architecture
end

---@param folder string With its final slash.
---@return table<string, integer> # The index of each module in it, by the rest of its name.
function files.modules_in(folder)
  local indices = {}
  for index = #sources, 1, -1 do
    local name = sources[index].module
    if checks.matches(name, folder .. "*") then indices[string.sub(name, #folder + 1)] = index end
  end
  return indices
end

---@param index integer
---@return any # What the module returns.
function files.module(index)
  native.blame(sources[index].path)
  return run(index)
end

local function add_with_required(index, numbers, seen)
  if seen[index] then return numbers end
  seen[index], numbers[#numbers + 1] = true, index - 1
  for _, other in ipairs(required[index]) do add_with_required(other, numbers, seen) end
  return numbers
end

---What the registry keeps of a file: the fields of the C++ `Architecture`.
---@param number integer
function files.describe(number)
  local architecture = files.architecture(number)
  local look_alikes = {}
  for _, class in ipairs(checks.sorted_keys(architecture.look_alikes)) do
    look_alikes[#look_alikes + 1] = class .. ": " .. architecture.look_alikes[class]
  end
  return architecture.name, checks.sorted_keys(architecture.variants), architecture.classes,
    architecture.telltale, look_alikes, add_with_required(number + 1, {}, {})
end

return files
