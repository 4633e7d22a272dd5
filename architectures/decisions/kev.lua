-- kev: the last token points at the end of one option's box.
local deciding = require "deciding"
local map = deciding.map

local template = [[
<|fim_prefix|>{{ state }}<|fim_middle|>{{ instructions }}
{%- for option in options %}
<|box_start|>
  {%- if type == 'score' %}
    {{- option.description }}
  {%- else %}
    {{- option.key if type == 'choice' else 'yes' if option.key == 'true' else 'no' }}
    {{- ': ' ~ option.description if option.description }}
  {%- endif -%}
<|box_end|>
{%- endfor %}
<|fim_suffix|>]]

local keywords = { null = "", ["true"] = "True", ["false"] = "False" }

---The number of bytes at the start of the text that are among `bytes`.
local function run_length(text, bytes)
  local length = 0
  while bytes[text:sub(length + 1, length + 1)] do length = length + 1 end
  return length
end

local function set_of(text)
  local bytes = {}
  for index = 1, #text do bytes[text:sub(index, index)] = true end
  return bytes
end

local spaces = set_of " \t\n\r"
local name_bytes = set_of "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

local function is_container(kind) return kind == "object" or kind == "array" end

local function flatten(model, value, indent)
  local kind = model.kind(value)
  if kind == "string" then return value end
  if not is_container(kind) then return keywords[model.json(value)] or model.json(value) end
  return table.concat(map(model.members(value), function(member)
    local text = flatten(model, member.value, indent .. "  ")
    if kind == "array" then return indent .. "- " .. text:sub(run_length(text, spaces) + 1) end
    local colon = is_container(model.kind(member.value)) and ":\n" or ": "
    return indent .. member.key .. colon .. text
  end), "\n")
end

---As lines of text, with <|name|> written <¦name¦>.
local function plain(model, value)
  return table.concat(map(model.split(flatten(model, value, ""), "<|"), function(part, index)
    if index == 1 then return part end
    local length = run_length(part, name_bytes)
    if length == 0 or part:sub(length + 1, length + 2) ~= "|>" then return "<|" .. part end
    return "<¦" .. part:sub(1, length) .. "¦>" .. part:sub(length + 3)
  end))
end

local function reading(model, state, question)
  local options = map(question.options, function(option)
    return { key = plain(model, option.key), description = plain(model, option.description) }
  end)
  local variables = deciding.variables({ state = state }, question, options)
  variables.instructions = plain(model, question.instructions)
  local tokens = model.render(variables)
  local positions = deciding.positions_of(tokens, model.token "<|box_end|>", #options)
  table.insert(positions, #tokens)
  return { tokens = tokens, positions = positions }
end

local function pointer_scores(model, rows)
  local query = model.numbers(table.remove(rows))
  local size = #query // 2
  return map(rows, function(row)
    local key, sum = model.numbers(row), 0
    for index = 1, size do sum = sum + query[index] * key[size + index] end
    return sum / math.sqrt(size)
  end)
end

---@type DecisionFamily
return {
  template = template,
  adds = {
    tensors = { pointer = { "score", gguf = "cls.output" } },
    ignores = { "embedding_length_out" },
  },
  -- Each row is a query and then a key.
  rows = function(m, state) return m.pointer(state) end,

  decide = function(model, request)
    local state = plain(model, request.state)
    local rows = model.rows(map(request.questions, function(question)
      return reading(model, state, question)
    end))
    return map(request.questions, function(question, index)
      local scores = pointer_scores(model, rows[index])
      return deciding.calibrated(model, question, question.options, scores)
    end)
  end,
}
