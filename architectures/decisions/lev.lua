-- lev: label logits. A choice is asked in both orders, and a noul is rated from 0 to 8.
local deciding = require "deciding"
local map = deciding.map

local ratings = 9

local template = deciding.show .. [[
<|im_start|>system
You are a System One decision model. You read the Evidence and answer each Criterion by choosing
{{- ' ' }}exactly one of the listed options. You never explain. You answer with the single option
{{- ' ' }}label only.<|im_end|>
<|im_start|>user
# Evidence
{{ show(state) }}

# Criterion
{{ show(instructions) }}

{% if type == 'noul' %}
# Scale
0 = certainly no ... 8 = certainly yes
{% for key, word in [('true', 'yes'), ('false', 'no')] %}
{% for option in options if option.key == key and option.description %}
{{ word }}: {{ show(option.description) }}
{% endfor %}
{% endfor %}

Respond with only a digit from 0 to 8.
{% elif type == 'score' %}
# Options
{% for option in options %}
{{ option.label }}. (level {{ option.key }} of {{ loop.length - 1 }}) {{ show(option.description) }}
{% endfor %}

Respond with only the letter of the level that best matches.
{% else %}
# Options
{% for option in options %}
{{ option.label }}. {{ option.key }}{{ ': ' ~ show(option.description) if option.description }}
{% endfor %}

Respond with only the letter of the best option.
{% endif %}
]] .. deciding.answer_turn

local function is_asked_twice(question)
  return question.type == "choice" and #question.options > 1
end

-- The ratings are read at the first nine labels and not at the digits, as llama.cpp reads them.
local function reading(model, request, question, options)
  local labels = deciding.codes(model, question, question.type == "noul" and ratings or #options)
  local variables = deciding.variables(request, question, options, labels)
  return { tokens = model.render(variables, { sorted = true }), labels = map(labels, model.token) }
end

local function distribution(model, question, next_logits)
  local count = #question.options
  local bucket = count <= 8 and "small" or count <= 26 and "mid" or "large"
  local temperature = deciding.temperature(model, question, bucket)
  local shares = deciding.softmax(next_logits(), temperature)
  if question.type == "noul" then
    local yes = 0
    for index, share in ipairs(shares) do yes = yes + share * (index - 1) / (ratings - 1) end
    shares = { 1 - yes, yes }
  elseif is_asked_twice(question) then
    local others = deciding.reversed(deciding.softmax(next_logits(), temperature))
    shares = map(shares, function(share, index) return (share + others[index]) / 2 end)
  end
  return { keys = deciding.keys(question.options), probabilities = shares }
end

---@type DecisionFamily
return {
  template = template,

  decide = function(model, request)
    local readings = {}
    for _, question in ipairs(request.questions) do
      table.insert(readings, reading(model, request, question, question.options))
      if is_asked_twice(question) then
        local reversed = deciding.reversed(question.options)
        table.insert(readings, reading(model, request, question, reversed))
      end
    end
    local logits = model.logits(readings)
    return map(request.questions, function(question)
      return distribution(model, question, function() return table.remove(logits, 1) end)
    end)
  end,
}
