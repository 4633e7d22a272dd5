-- Laya and Julia: an encoder with a mask token before each option, whose last blocks score those.
local deciding = require "deciding"
local map, slice = deciding.map, deciding.slice

local template = deciding.show .. [=[
{% set usual = {'true': 'yes, the statement holds', 'false': 'no, the statement does not hold'} %}
[CLS]{{ type }} question: {{ show(instructions) }}[SEP]
{%- for option in options %}
  {{- '[MASK] ' }}
  {%- if type == 'choice' %}
    {{- option.key }}{{ ': ' ~ show(option.description) if option.description }}
  {%- elif type == 'score' %}
    {{- 'level ' ~ option.key }}: {{ show(option.description) }}
  {%- else %}
    {{- option.key }}: {{ show(option.description or usual[option.key]) }}
  {%- endif %}
{%- endfor %}
[SEP]{{ show(state) }}[SEP]]=]

local type_rows = { choice = 0, score = 1, noul = 2 }
local longest_option, shortest_option, shortest_question, room_for_question = 49, 4, 8, 16

---Cuts the question and its options to the head's budget. The state stays whole.
---@return integer[] tokens
---@return integer[] # Where each option starts.
local function within_budget(tokens, starts, budget)
  local separator, ending = tokens[starts[1] - 1], starts[#starts]
  while tokens[ending] and tokens[ending] ~= separator do ending = ending + 1 end
  local function lengths_within(most)
    local total = 0
    return map(starts, function(start, index)
      local length = math.min((starts[index + 1] or ending) - start, most)
      total = total + length
      return length
    end), total
  end
  local lengths, total = lengths_within(longest_option)
  if total + room_for_question > budget then
    local share = math.max(shortest_option, (budget - room_for_question) // #starts)
    lengths, total = lengths_within(math.min(share, longest_option))
  end

  local question_end = math.min(starts[1] - 2, 1 + math.max(shortest_question, budget - total))
  local kept = slice(tokens, 1, question_end)
  table.insert(kept, separator)
  local markers = map(starts, function(start, index)
    slice(tokens, start, start + lengths[index] - 1, kept)
    return #kept - lengths[index] + 1
  end)
  return slice(tokens, ending, #tokens, kept), markers
end

local function scores(model, request, question)
  local mask = model.token "[MASK]" and "[MASK]" or "<mask>"
  local variables = deciding.variables(request, question, question.options)
  local whole = model.render(variables, { blanks = mask })
  local starts = deciding.positions_of(whole, model.token(mask), #question.options)
  local tokens, markers = within_budget(whole, starts, model.setting "decision.max_head_tokens")
  local rows = model.rows { { tokens = tokens } }[1]
  local kind = model.row { type_rows[question.type] }
  local results = model.run("score", map(rows, function(row) return { row, kind } end))
  return map(markers, function(position) return model.numbers(results[position])[1] end)
end

local function score(m)
  local x, kind = given(m.width + 1):split(m.width, 1)
  x = x + lookup(m.token_types:expect(3, m.width), to_integer(kind)):flatten()
  for index = m.layer_count, m.stored_layers - 1 do
    local layer = m:layer(index)
    local mixed = layer.head_qkv(layer_norm(x, layer.head_norm, m.eps))
    local q, k, v = mixed:split(m.width, m.width, m.width)
    local cache = m:cache { name = "head", exact = true }
    cache:append(k:reshape(m.heads, -1), v:reshape(m.heads, -1))
    x = x + layer.head_output(attention(q:reshape(m.heads, -1), cache, { bidirectional = true }))
    x = x + layer.head_down(max(layer.head_up(layer_norm(x, layer.head_ffn_norm, m.eps)), 0))
  end
  return m.scorer_out(gelu(m.scorer(layer_norm(x, m.scorer_norm, m.eps))), 1)
end

local function stored_as(name) return { gguf = name, biased = true } end

---@type DecisionFamily
return {
  template = template,
  adds = {
    settings = {
      head_layers = setting.count "decision.block_count",
      head_budget = setting.count "decision.max_head_tokens",
      layer_count = function(m) return m.stored_layers - m.head_layers end,
    },
    tensors = {
      token_types = false,
      head_norm = stored_as "attn_norm",
      head_qkv = stored_as "attn_qkv",
      head_output = stored_as "attn_output",
      head_ffn_norm = stored_as "ffn_norm",
      head_up = stored_as "ffn_up",
      head_down = stored_as "ffn_down",
      scorer_norm = { gguf = "cls.norm" },
      scorer = { gguf = "cls" },
      scorer_out = { gguf = "cls.output" },
    },
  },
  rows = function(_, state) return state end,
  head = { { "score", score } },

  decide = function(model, request)
    return map(request.questions, function(question)
      local raw = scores(model, request, question)
      return deciding.calibrated(model, question, question.options, raw)
    end)
  end,
}
