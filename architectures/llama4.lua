-- Llama 4: three layers in four attend within chunks, and the fourth has no positions. Each token
-- goes to a shared expert and to one other, which reads it scaled by its score.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local mixture, residual, rotary = require "mixture", require "residual", require "rotary"
local sliding_rotary, views = require "sliding_rotary", require "views"

-- A window of one chunk reaches into the chunk before. Further elements of each key mark its chunk
-- as odd or even, and those of the query sink the scores of the other kind. There are 32 so that
-- a quantized cache keeps whole blocks.
local function attend_in_chunks(layer, q, k, v)
  local places = {}
  for place = 1, 32 do places[place] = place - 1 end
  local mark = to_float(equal(positions() // layer.chunk % 2, integers(places)))
  q = concat { q, ((mark - 1) * 3e4):broadcast(layer.heads, 32) }
  k = concat { k, mark:broadcast(layer.kv_heads, 32) }
  return attention(q, layer:cache { window = layer.chunk }:append(k, v),
    { scale = layer.attention_scale })
end

local function attend(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  if layer.has_rope then
    q, k = rope(q, layer.rope), rope(k, layer.rope)
    if layer.normalises_heads then
      q, k = rms_norm(q, nil, layer.eps), rms_norm(k, nil, layer.eps)
    end
  elseif layer.queries_grow then
    q = q * (log(to_float((positions() + 1) // layer.growth_span) + 1) * layer.query_growth + 1)
  end
  local has_chunks = layer.has_rope and layer.chunk > 0 and layer.context_in_use > layer.chunk
  return layer.attn_output((has_chunks and attend_in_chunks or blocks.attend)(layer, q, k, v))
end

local function feed_forward(layer, x)
  if not layer:has "ffn_gate_inp" then return blocks.gated_mlp(layer, x) end
  assert(layer.experts_used == 1, "only a num_experts_per_tok of 1 is handled")
  local logits = layer.ffn_gate_inp(x, layer.expert_count)
  return mixture.run(layer, x * sigmoid(logits:max()), top_k(logits, 1), constant { 1 })
    + blocks.gated_mlp(layer, x, "_shexp")
end

local function stack(name, half)
  return function(find)
    local tensor = find("feed_forward.experts." .. name)
    return tensor and (half and views.half(half)(tensor:transpose()) or tensor:transpose())
  end
end

-- The first configs hold a number here, and later ones a flag.
local function queries_grow(config)
  local stated = config.attn_temperature_tuning
  return stated ~= false and stated ~= 0
end

-- A GGUF says that no layer has chunks by a window of 0, and then every layer has positions.
local function usual_rope_layers(m)
  return m:each_layer(function(index) return m.stated_window == 0 or index % 4 ~= 3 end)
end

return architecture {
  name = "llama4",
  classes = { "Llama4ForCausalLM", "Llama4ForConditionalGeneration" },
  extends = { decoder, rotary.full, sliding_rotary.marked_layers, mixture.family },
  settings = {
    ffn_width = setting.count("feed_forward_length", "intermediate_size_mlp"),
    expert_width = setting.integer("expert_feed_forward_length", "intermediate_size"),
    expert_layer_step = setting.integer("interleave_moe_layer_step", "interleave_moe_layer_step"),
    stated_window = setting.integer("attention.sliding_window", false, 8192),
    chunk = setting.integer("myna.chunk", configs.nullable("attention_chunk_size", 8192),
      function(m) return m.stated_window end),
    -- A GGUF does not say. Only Maverick, with its 128 experts, leaves the norm out.
    normalises_heads = setting.flag("myna.normalises_heads", configs.or_else("use_qk_norm", true),
      function(m) return m.expert_count ~= 128 end),
    queries_grow = setting.flag("myna.queries_grow", queries_grow, true),
    growth_span = setting.count("myna.growth_span", "floor_scale", 8192),
    query_growth = setting.number("myna.query_growth", "attn_scale", 0.1),
    rope_pairs = "adjacent",
  },
  defaults = {
    eps = 1e-5, head_size = 128, rope_base = 500000, has_rope = usual_rope_layers,
    expert_layer_step = 1,
  },
  tensors = {
    ffn_gate = "feed_forward.gate_proj",
    ffn_up = "feed_forward.up_proj",
    ffn_down = "feed_forward.down_proj",
    ffn_gate_exps = stack("gate_up_proj", 0),
    ffn_up_exps = stack("gate_up_proj", 1),
    ffn_down_exps = stack "down_proj",
    ffn_gate_shexp = "feed_forward.shared_expert.gate_proj",
    ffn_up_shexp = "feed_forward.shared_expert.up_proj",
    ffn_down_shexp = "feed_forward.shared_expert.down_proj",
  },

  forward = residual.pre_norm(attend, feed_forward),
}
