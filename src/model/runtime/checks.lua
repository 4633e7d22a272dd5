-- Errors for mistakes in architecture files. The sandbox adds the file and line.
local checks = {}

---@param format string
function checks.fail(format, ...)
  error(string.format(format, ...), 0)
end

---@param map table
---@return string[] # Its string keys, sorted, since Lua's own order changes from run to run.
function checks.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    if type(key) == "string" then keys[#keys + 1] = key end
  end
  table.sort(keys)
  return keys
end

---@param kind string What sort of name it is.
---@param name any
---@param ... table The tables whose keys are the known names.
function checks.unknown(kind, name, ...)
  local known = {}
  for _, map in ipairs { ... } do
    for key in pairs(map) do known[key] = true end
  end
  name = tostring(name)
  local nearest = native.nearest(name, checks.sorted_keys(known))
  checks.fail("unknown %s '%s'; the nearest is '%s'", kind, name, nearest)
end

---Checks the named fields of a table.
---@param kind string
---@param fields table?
---@param types table<string, string> For each field the Lua types it may have, as "string|table".
---@return table
function checks.fields(kind, fields, types)
  fields = fields or {}
  if type(fields) ~= "table" then checks.fail("expected a table of %ss", kind) end
  for _, key in ipairs(checks.sorted_keys(fields)) do
    if not types[key] then checks.unknown(kind, key, types) end
    if not string.find(types[key], type(fields[key]), 1, true) then
      checks.fail("the %s '%s' must be a %s, not a %s", kind, key,
        string.gsub(types[key], "|", " or "), type(fields[key]))
    end
  end
  return fields
end

---@param value any One item, a list of them, or nothing.
---@return table
function checks.list(value)
  return type(value) == "table" and value or { value or nil }
end

---@param text string
---@param pattern string In which `*` stands for any text.
---@return boolean
function checks.matches(text, pattern)
  local position = 1
  local anchored = true
  for piece, star in string.gmatch(pattern, "([^*]*)(%*?)") do
    local found = string.find(text, piece, star == "" and math.max(position, #text - #piece + 1)
      or position, true)
    if not found or (anchored and found ~= 1) then return false end
    position, anchored = found + #piece, false
    if star == "" then return position == #text + 1 end
  end
  return true
end

return checks
