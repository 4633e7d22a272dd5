-- OpenJev: the logits of one letter for each option.
local deciding = require "deciding"

local letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

local template = deciding.show .. ("{%% set letters = '%s' %%}"):format(letters) .. [[
<|im_start|>user
State:
{{ show(state) }}

Question: {{ show(instructions) }}
{{- ' Rate along the ordered levels below (lowest first).' if type == 'score' }}
Options:
{% for option in options %}
[{{ letters[loop.index0] }}] {% if type == 'noul' %}
{{ 'yes' if option.key == 'true' else 'no' }}: {{
  show(option.description or 'The statement is ' ~ option.key ~ '.') }}
{% else %}
{{ option.key }}: {{ show(option.description or '') }}
{% endif %}
{% endfor %}

Answer with the letter of the best option only.]] .. deciding.answer_turn

local function options_of(question)
  return question.type == "noul" and deciding.reversed(question.options) or question.options
end

---@type DecisionFamily
return {
  template = template,

  decide = function(model, request)
    local logits = model.logits(deciding.map(request.questions, function(question)
      if #question.options > #letters then
        model.refuse(question, ("this model takes at most %d options"):format(#letters))
      end
      return {
        tokens = model.render(deciding.variables(request, question, options_of(question))),
        labels = deciding.map(question.options, function(_, index)
          return assert(model.token(letters:sub(index, index)), "a letter is not one token")
        end),
      }
    end))
    return deciding.map(request.questions, function(question, index)
      return deciding.calibrated(model, question, options_of(question), logits[index])
    end)
  end,
}
