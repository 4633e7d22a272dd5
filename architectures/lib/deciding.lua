-- What the families of architectures/decisions share. It runs while a request is answered.
local deciding = {}

---@alias Json any A string, or a handle that `model.kind` and `model.members` look into.

---@class Option
---@field key string
---@field description Json
---@field label string?

---@class Question
---@field id string
---@field type "choice"|"score"|"noul"
---@field instructions Json
---@field options Option[] In the request's order; for a noul, false and then true.

---@class DecisionRequest
---@field state Json
---@field questions Question[]

---@class Distribution
---@field keys string[]
---@field probabilities number[]

---Defines the macro `show`, for the start of a template.
deciding.show = "{% macro show(x) %}{{ x if x is string else x | tojson }}{% endmacro %}"
---Ends a turn of Qwen3.5, and opens an answer without reasoning.
deciding.answer_turn = [[{{ '<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n' }}]]

---@generic Item, Result
---@param list Item[]
---@param change fun(item: Item, index: integer): Result
---@return Result[]
function deciding.map(list, change)
  local changed = {}
  for index, item in ipairs(list) do changed[index] = change(item, index) end
  return changed
end
local map = deciding.map

---@generic Item
---@param list Item[]
---@param first integer
---@param last integer
---@param to Item[]? The list to add them to.
---@return Item[]
function deciding.slice(list, first, last, to)
  to = to or {}
  for index = first, math.min(last, #list) do to[#to + 1] = list[index] end
  return to
end

---@generic Item
---@param list Item[]
---@return Item[]
function deciding.reversed(list)
  return map(list, function(_, index) return list[#list + 1 - index] end)
end

---@param tokens integer[]
---@param token integer?
---@param count integer How many there must be.
---@return integer[]
function deciding.positions_of(tokens, token, count)
  local found = {}
  for position, other in ipairs(tokens) do
    if other == token then found[#found + 1] = position end
  end
  assert(#found == count, ("the prompt has %d markers for %d options"):format(#found, count))
  return found
end

local function letter(index) return string.char(string.byte "A" + index) end

---A to Z and then AA to ZZ, without those that are not one token.
---@param model Decider
---@param question Question
---@param count integer
---@return string[]
function deciding.codes(model, question, count)
  local codes = {}
  for index = 0, 26 * 27 - 1 do
    local code = (index >= 26 and letter(index // 26 - 1) or "") .. letter(index % 26)
    if model.token(code) then codes[#codes + 1] = code end
    if #codes == count then return codes end
  end
  return model.refuse(question, ("this model takes at most %d options"):format(#codes))
end

---The variables of a template, for one question.
---@param request DecisionRequest
---@param question Question
---@param options Option[]
---@param labels string[]?
---@return table
function deciding.variables(request, question, options, labels)
  return {
    state = request.state, images = {},
    id = question.id, type = question.type, instructions = question.instructions,
    options = map(options, function(option, index)
      local label = labels and labels[index]
      return { key = option.key, description = option.description, label = label }
    end),
  }
end

---@param scores number[]
---@param temperature number
---@return number[]
function deciding.softmax(scores, temperature)
  local highest, sum = math.max(table.unpack(scores)), 0
  local weights = map(scores, function(score) return math.exp((score - highest) / temperature) end)
  for _, weight in ipairs(weights) do sum = sum + weight end
  return map(weights, function(weight) return weight / sum end)
end

---@param model Decider
---@param question Question
---@param bucket string? By default, the usual one for the number of options.
---@return number
function deciding.temperature(model, question, bucket)
  local count, key = #question.options, "decision.temperature." .. question.type
  bucket = bucket or count <= 2 and "2" or count <= 5 and "3_5" or count <= 10 and "6_10" or "11"
  return model.setting(key .. "." .. bucket) or model.setting(key) or 1
end

---@param options Option[]
---@return string[]
function deciding.keys(options)
  return map(options, function(option) return option.key end)
end

---@param model Decider
---@param question Question
---@param options Option[] In the order of the scores.
---@param scores number[]
---@return Distribution
function deciding.calibrated(model, question, options, scores)
  local probabilities = deciding.softmax(scores, deciding.temperature(model, question))
  return { keys = deciding.keys(options), probabilities = probabilities }
end

return deciding
