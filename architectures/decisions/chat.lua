-- Any chat model: how likely its reply is to start with each option's label. Not calibrated.
local deciding = require "deciding"
local map = deciding.map

-- The state comes first, so that the questions share it.
local template = deciding.show .. [[
State:
{{ show(state) }}

Question: {{ show(instructions) }}
{{ 'Levels, lowest first' if type == 'score' else 'Options' }}:
{% for option in options %}
{% set name = option.key if type != 'noul' else 'yes' if option.key == 'true' else 'no' %}
{% if type == 'score' and option.description %}
{{ option.label }}. {{ show(option.description) }}
{% else %}
{{ option.label }}. {{ name }}{{ ': ' ~ show(option.description) if option.description }}
{% endif %}
{% endfor %}

Answer with the label of the best option only.]]

local function options_of(question)
  return question.type == "noul" and deciding.reversed(question.options) or question.options
end

-- A reply may start with a space, so a label has up to two tokens. `owners` gives their options.
local function reading(model, request, question)
  local codes = deciding.codes(model, question, #question.options)
  local labels, owners = {}, {}
  for index, code in ipairs(codes) do
    for _, token in ipairs { model.token(code), model.token(" " .. code) } do
      labels[#labels + 1], owners[#labels + 1] = token, index
    end
  end
  local variables = deciding.variables(request, question, options_of(question), codes)
  return { tokens = model.render(variables, { in_chat = true }), labels = labels, owners = owners }
end

---@type DecisionFamily
return {
  template = template,

  decide = function(model, request)
    local readings = map(request.questions, function(question)
      return reading(model, request, question)
    end)
    return map(model.logits(readings), function(logits, index)
      local question, sums = request.questions[index], {}
      for label, share in ipairs(deciding.softmax(logits, deciding.temperature(model, question))) do
        local owner = readings[index].owners[label]
        sums[owner] = (sums[owner] or 0) + share
      end
      return { keys = deciding.keys(options_of(question)), probabilities = sums }
    end)
  end,
}
