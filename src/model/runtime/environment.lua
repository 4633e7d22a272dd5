-- The names that an architecture file can use. Nothing here reaches the system, loads code, sets a
-- metatable or catches an error, and no function can run long without counting instructions, which
-- is why Lua's pattern matching is left out.
local checks = require "checks"
local definition = require "definition"
local operations = require "operations"

local longest_list = 1 << 20

local function picked(library, names)
  local part = {}
  for name in string.gmatch(names, "%S+") do part[name] = library[name] end
  return part
end

-- A table with gaps can claim any length.
local function bounded(operate)
  return function(list, ...)
    if #list > longest_list then checks.fail("the list is too long") end
    return operate(list, ...)
  end
end

local strings = picked(string, "byte char format len lower sub upper")
getmetatable("").__index = strings

local tables = picked(table, "concat pack unpack")
tables.insert, tables.remove = bounded(table.insert), bounded(table.remove)

local names = picked(_G, "assert error ipairs next pairs select tonumber tostring type")
names.string, names.table = strings, tables
names.math = picked(math, [[abs ceil cos exp floor fmod huge log max maxinteger min mininteger pi
  sin sqrt tan tointeger type ult]])
names.architecture, names.setting = definition.architecture, definition.setting
for name, operation in pairs(operations) do names[name] = native.keep_frame(operation) end

---@param require_module fun(name: string): any
---@return table
return function(require_module)
  return setmetatable({ require = require_module }, {
    __index = function(_, name) return names[name] or checks.unknown("name", name, names) end,
    __newindex = function(_, name) checks.fail("'%s' must be declared with local", name) end,
  })
end
