-- Clef's joint schema head. Options gather evidence from the prompt in the routing blocks, and then
-- the questions attend to each other and to the prompt in the joint blocks.
local joint_head = { config_file = "joint_head_config.json" }

local stack = { gguf_prefix = "dec.blk.%d.", layer_prefix = "joint_head." }

local function stated(key)
  return function(config) return (config[joint_head.config_file] or {})[key] end
end

local function whole(name, gguf) return { "joint_head." .. name, gguf = "decision." .. gguf } end

---A checkpoint numbers the two kinds of block apart, and names their parts differently.
local function block_name(layer, in_routing, in_joint)
  local joint_index = layer.index - layer.routing_blocks
  if joint_index < 0 then return ("evidence_layers.%d.%s"):format(layer.index, in_routing) end
  return ("layers.%d.%s"):format(joint_index, in_joint)
end

local function in_block(gguf, in_routing, in_joint)
  local function make(find, layer) return find(block_name(layer, in_routing, in_joint)) end
  return { make = make, gguf = gguf, biased = true }
end

---Queries, keys and values are thirds of one matrix.
local function third(index, gguf, in_routing, in_joint)
  return {
    make = function(find, layer)
      local name = block_name(layer, in_routing, in_joint)
      return find(name .. ".in_proj_weight"), (find(name .. ".in_proj_bias"))
    end,
    view = function(all) return all:slice(0, index * all:size(0) // 3, all:size(0) // 3) end,
    gguf = gguf, biased = true,
  }
end

local function scales(find)
  local function number(name)
    return assert(find("joint_head." .. name), "the head lacks the tensor " .. name):values()[1]
  end
  return constant {
    math.min(math.exp(number "prior_logit_scale"), 100),
    math.min(math.exp(number "joint_logit_scale"), 100),
    1 / (1 + math.exp(-number "residual_gate")),
  }
end

---@type Family
joint_head.family = {
  settings = {
    routing_blocks = setting.integer("decision.routing_block_count", stated "routing_layers"),
    joint_blocks = setting.integer("decision.block_count", stated "layers"),
    head_heads = setting.count("decision.head_count", stated "heads"),
    head_eps = setting.number("attention.layer_norm_epsilon", function() return 1e-5 end, 1e-5),
    head_width = function(scope) return scope.model.to_memory:size(0) end,
  },
  tensors = {
    hidden_norm = whole("hidden_norm", "hidden_norm"),
    to_memory = whole("memory_projection", "proj_memory"),
    from_question = whole("question_projection", "proj_question"),
    from_option_question = whole("option_question_projection", "proj_option_question"),
    from_last = whole("global_projection", "proj_global"),
    from_context = whole("option_context_projection", "proj_option_context"),
    from_spelling = whole("option_lexical_projection", "proj_option_lexical"),
    token_types = "joint_head.type_embedding",
    summary_norm = whole("option_summary_norm", "option_summary_norm"),
    field_norm = whole("field_norm", "field_norm"),
    option_norm = whole("option_norm", "option_norm"),
    scorer = whole("residual_scorer.0", "scorer"),
    scorer_out = whole("residual_scorer.3", "scorer_out"),
    scales = { make = scales, gguf = "decision.scales", bare = true },

    own_norm = in_block("attn_norm", "", "norm1"),
    own_q = third(0, "attn_q", "", "self_attn"),
    own_k = third(1, "attn_k", "", "self_attn"),
    own_v = third(2, "attn_v", "", "self_attn"),
    own_output = in_block("attn_o", "", "self_attn.out_proj"),
    cross_norm = in_block("cross_attn_norm", "query_norm", "norm2"),
    memory_norm = in_block("cross_attn_norm_kv", "memory_norm", ""),
    cross_q = third(0, "cross_attn_q", "attention", "multihead_attn"),
    cross_k = third(1, "cross_attn_k", "attention", "multihead_attn"),
    cross_v = third(2, "cross_attn_v", "attention", "multihead_attn"),
    cross_output = in_block("cross_attn_o", "attention.out_proj", "multihead_attn.out_proj"),
    head_ffn_norm = in_block("ffn_norm", "feedforward_norm", "norm3"),
    head_up = in_block("ffn_up", "feedforward.0", "linear1"),
    head_down = in_block("ffn_down", "feedforward.3", "linear2"),
  },
}

local function norm(scope, name, x) return layer_norm(x, scope[name], scope.head_eps) end
local function by_head(layer, x) return x:reshape(layer.head_heads, -1) end
local function memory_of(layer) return layer:cache { name = "memory", source = true } end
local function unit(x) return x / max(sqrt((x * x):sum()), 1e-12) end

---@param m Scope
---@param state Value The backbone's final state.
---@return Value
function joint_head.rows(m, state) return norm(m, "hidden_norm", state) end

local function consult_memory(layer, x)
  local q = by_head(layer, layer.cross_q(norm(layer, "cross_norm", x)))
  x = x + layer.cross_output(attention(q, memory_of(layer), { cross = true }))
  return x + layer.head_down(gelu(layer.head_up(norm(layer, "head_ffn_norm", x))))
end

-- A row for each token of the prompt.
local function remember(m)
  assert(m.head_width % m.head_heads == 0, "decision.head_count must divide the head's width")
  local memory = m.to_memory(given(m.width))
  for index = 0, m.routing_blocks + m.joint_blocks - 1 do
    local layer = m:layer(index, stack)
    local x = index < m.routing_blocks and norm(layer, "memory_norm", memory) or memory
    memory_of(layer):append(by_head(layer, layer.cross_k(x)), by_head(layer, layer.cross_v(x)))
  end
  return memory:sum()
end

local function spell(m, tokens)
  return lookup(m:has "output" and m.output or m.token_embd, tokens):flatten()
end

-- A row for each option of one question. Every row gives the same summary.
local function route(m)
  local context, spelling, asked = given(3 * m.width):split(m.width, m.width, m.width)
  local option = m.from_context(context) + m.from_spelling(spelling) + m.from_option_question(asked)
  for index = 0, m.routing_blocks - 1 do option = consult_memory(m:layer(index, stack), option) end
  local base = m.from_question(asked)
  local options = m:cache { name = "options", exact = true }:append(option:reshape(1, -1))
  local summary = attention(base:reshape(1, -1), options, { bidirectional = true })
  return norm(m, "option_norm", option), base + norm(m, "summary_norm", summary)
end

-- A row for each question.
local function join(m)
  local field, last, kind = given(m.head_width + m.width + 1):split(m.head_width, m.width, 1)
  local types = m.token_types:expect(3, m.head_width)
  field = field + m.from_last(last) + lookup(types, to_integer(kind)):flatten()
  for index = m.routing_blocks, m.routing_blocks + m.joint_blocks - 1 do
    local layer = m:layer(index, stack)
    local x, fields = norm(layer, "own_norm", field), m:cache { name = "fields", exact = true }
    fields:append(by_head(layer, layer.own_k(x)), by_head(layer, layer.own_v(x)))
    x = attention(by_head(layer, layer.own_q(x)), fields, { bidirectional = true })
    field = consult_memory(layer, field + layer.own_output(x))
  end
  return norm(m, "field_norm", field)
end

-- A row for each option.
local function score(m)
  local field, option, spelling, asked, last = given(2 * m.head_width + 3 * m.width)
    :split(m.head_width, m.head_width, m.width, m.width, m.width)
  local prior_scale, joint_scale, gate = table.unpack(m.scales:expect(3):values())
  local prior = (unit(spelling) * unit(asked + last)):sum()
  local pair = concat { field, option, field * option, abs(field - option) }
  local joint = (unit(field) * unit(option)):sum() * joint_scale
  return prior * prior_scale + (joint + m.scorer_out(gelu(m.scorer(pair)), 1)) * gate
end

joint_head.entries = {
  { "remember", remember }, { "spell", spell }, { "route", route }, { "join", join },
  { "score", score },
}

return joint_head
