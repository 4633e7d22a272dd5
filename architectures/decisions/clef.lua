-- Clef: one prompt holds all the questions, and a head that reads all of it answers them jointly.
local deciding, joint_head = require "deciding", require "joint_head"
local map, slice = deciding.map, deciding.slice

-- The model was trained on the pieces between each `sep`, tokenized one by one.
local template = [[
{% macro show(x) %}{{ x if x is string else x | tojson(separators=(',', ':')) }}{% endmacro %}
<|im_start|>system
Read the complete state and schema. Decide every field jointly. Each answer must be exactly one of
{{- ' ' }}that field's allowed options.<|im_end|>
<|im_start|>user
STATE:
{{ sep }}{{ show(state) }}{{ sep }}

SCHEMA FIELDS:
{% for question in questions %}
{{ sep }}
FIELD {{ loop.index }}
ID: {{ question.id }}
TYPE: {{ question.type }}
INSTRUCTION: {{ sep }}{{ mark_question }}{{ show(question.instructions) }}{{ sep }}
ALLOWED OPTIONS:
{% for option in question.options %}
{% set text = option.description %}
{% if text is none and question.type == 'noul' %}
{% set answer = 'yes' if option.key == 'true' else 'no' %}
{% set text = 'The proposition is ' ~ option.key ~ ' or the answer is ' ~ answer ~ '.' %}
{% endif %}
{% set bare = {'option_id': option.key} %}
{% set described = {'description': text, 'option_id': option.key} %}
{{ sep }}OPTION {{ loop.index }}: {{ sep }}{{ mark_option }}
{{- show(bare if text is none else described) }}{{ sep }}
{% endfor %}
{{ sep }}END FIELD
{% endfor %}
{{ sep }}
<|im_end|>
<|im_start|>assistant
<think>

</think>

JOINT SCHEMA DECISIONS:]]

local type_rows = { noul = 0, choice = 1, score = 2 }

local function options_of(question)
  if question.type == "noul" then return deciding.reversed(question.options) end
  if question.type == "score" then return question.options end
  local sorted = {}
  for _, option in ipairs(question.options) do
    local place = #sorted + 1
    while place > 1 and option.key < sorted[place - 1].key do place = place - 1 end
    table.insert(sorted, place, option)
  end
  return sorted
end

---@return integer[] tokens
---@return table[] # The span of each question's instructions, with those of its options in `parts`.
local function lay_out(model, request)
  local questions = map(request.questions, function(question)
    return deciding.variables({}, question, options_of(question))
  end)
  local pieces = model.render_pieces({ state = request.state, questions = questions, images = {} },
    { sorted = true, marks = { "sep", "mark_question", "mark_option" } })
  local tokens, spans = {}, {}
  for _, piece in ipairs(pieces) do
    local span = { first = #tokens + 1, last = #tokens + #piece.tokens, parts = {} }
    slice(piece.tokens, 1, #piece.tokens, tokens)
    if piece.mark == "mark_question" then table.insert(spans, span) end
    if piece.mark == "mark_option" then table.insert(spans[#spans].parts, span) end
    if #piece.tokens == 0 and piece.mark and piece.mark ~= "sep" then
      model.refuse(request.questions[#spans], "the instructions and options must not be empty")
    end
  end
  for index, question in ipairs(request.questions) do
    assert(spans[index] and #spans[index].parts == #question.options,
      "the template does not mark each question and option")
  end
  return tokens, spans
end

---What the head makes of one question before it sees the others.
local function route(model, tokens, states, span)
  local asked = model.mean(slice(states, span.first, span.last))
  local inputs = map(span.parts, function(part)
    local spelling = model.mean(model.run("spell", slice(tokens, part.first, part.last)))
    return { model.mean(slice(states, part.first, part.last)), spelling, asked }
  end)
  local options, summaries = model.run("route", inputs)
  return { asked = asked, inputs = inputs, options = options, summary = summaries[1] }
end

---@type DecisionFamily
return {
  template = template,
  companion = joint_head.config_file,
  adds = joint_head.family,
  longest_prompt = 16384,
  head_rows = 1024,
  rows = joint_head.rows,
  head = joint_head.entries,

  decide = function(model, request)
    local tokens, spans = lay_out(model, request)
    local states = model.rows { { tokens = tokens } }[1]
    local last = states[#states]
    model.run("remember", map(states, function(state) return { state } end))
    local routed = map(spans, function(span) return route(model, tokens, states, span) end)
    local fields = model.run("join", map(request.questions, function(question, index)
      return { routed[index].summary, last, model.row { type_rows[question.type] } }
    end))
    return map(request.questions, function(question, index)
      local own = routed[index]
      local results = model.run("score", map(own.options, function(option, place)
        return { fields[index], option, own.inputs[place][2], own.asked, last }
      end))
      local scores = map(results, function(row) return model.numbers(row)[1] end)
      return deciding.calibrated(model, question, options_of(question), scores)
    end)
  end,
}
