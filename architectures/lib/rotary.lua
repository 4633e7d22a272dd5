-- Rotary positions. A family that adds the setting `rope`, which the operation `rope` takes, with
-- every kind of scaling and each spelling that configs have had.

---The parameters of full attention, or of another type of layer where the config tells them apart.
---@param config table
---@param layer_type string?
---@return table
local function parameters(config, layer_type)
  local old, new = config.rope_scaling, config.rope_parameters
  local all = type(old) == "table" and next(old) and old or new or {}
  assert(type(all) == "table", "config.json: rope_parameters must be an object")
  local full = all.full_attention or all.hybrid or all.compress
  if not full then return layer_type and {} or all end
  return layer_type and (all[layer_type] or {}) or full
end

local function parameter(name)
  return function(config) return parameters(config)[name] end
end

local function scaling_type(config)
  return parameters(config).rope_type or parameters(config).type or "default"
end

-- Llama 3's scaling reaches a GGUF as the tensor rope_freqs, and dynamic scaling changes nothing
-- within the trained context.
local gguf_scaling_types = {
  default = false, mrope = false, llama3 = false, dynamic = false, proportional = false,
  linear = "linear", yarn = "yarn", longrope = "longrope", su = "longrope",
}

local function stated_fraction(config)
  return parameters(config).partial_rotary_factor or config.partial_rotary_factor
    or config.rotary_pct or config.rope_pct
end

local function yarn_amplitude(factor, weight)
  return factor > 1 and 1 + 0.1 * (weight or 1) * math.log(factor) or 1
end

local function frequencies(base, size)
  local list = {}
  for pair = 1, size // 2 do list[pair] = base ^ (-2 * (pair - 1) / size) end
  return list
end

local function blend(list, slowing, share_slowed)
  for pair, frequency in ipairs(list) do
    local share = math.min(math.max(share_slowed(pair - 1, frequency), 0), 1)
    list[pair] = frequency * (1 - share + share / slowing)
  end
  return list
end

-- Pairs that turn many times within the original context keep their speed; slow ones are stretched.
local function yarn(list, scope)
  local function pair_that_turns(times)
    return math.log(scope.rope_original_context / (2 * math.pi * times), scope.rope_base) * #list
  end
  local first, last = pair_that_turns(scope.yarn_beta_fast), pair_that_turns(scope.yarn_beta_slow)
  if scope.yarn_rounds then first, last = math.floor(first), math.ceil(last) end
  first, last = math.max(first, 0), math.min(last, 2 * #list - 1)
  local span = last ~= first and last - first or 0.001
  return blend(list, scope.rope_factor, function(pair) return (pair - first) / span end)
end

local function llama3_divisors(_, m, config)
  if scaling_type(config) ~= "llama3" then return nil end
  local stated = parameters(config)
  local low, high = stated.low_freq_factor or 1, stated.high_freq_factor or 4
  local divisors = frequencies(m.rope_base, m.rope_size)
  local slowed = blend(frequencies(m.rope_base, m.rope_size), stated.factor or 8, function(_, speed)
    return (high - m.rope_original_context * speed / (2 * math.pi)) / (high - low)
  end)
  for pair, frequency in ipairs(slowed) do divisors[pair] = divisors[pair] / frequency end
  return constant(divisors)
end

local function stated_divisors(name)
  return function(_, _, config)
    if gguf_scaling_types[scaling_type(config)] ~= "longrope" then return nil end
    return constant(assert(parameters(config)[name], "config.json: LongRoPE needs " .. name))
  end
end

local function divisors_of(m, pairs_count)
  if m:has "rope_factors_long" or m.rope_scaling == "longrope" then
    local long = m.rope_factors_long:expect(pairs_count):values()
    local short = m.rope_factors_short:expect(pairs_count):values()
    return m.context_in_use > m.rope_original_context and long or short
  end
  return m:has "rope_freqs" and m.rope_freqs:expect(pairs_count):values() or {}
end

local function angles(scope, list, amplitude, position)
  local turns = (position or positions()) * constant(list)
  return { cos = cos(turns) * amplitude, sin = sin(turns) * amplitude, pairs = scope.rope_pairs }
end

local function scaled_angles(scope, position)
  local list, scaling = frequencies(scope.rope_base, scope.rope_size), scope.rope_scaling
  for pair, divisor in ipairs(divisors_of(scope.model, #list)) do
    list[pair] = list[pair] / divisor
  end
  if scaling == "yarn" then
    return angles(scope, yarn(list, scope), scope.yarn_amplitude * scope.rope_amplitude, position)
  elseif scaling == "linear" and scope.rope_factor > 0 then
    blend(list, scope.rope_factor, function() return 1 end)
  else
    assert(scaling == "none" or gguf_scaling_types[scaling],
      ("the RoPE scaling '%s' is not handled"):format(scaling))
  end
  return angles(scope, list, scope.rope_amplitude, position)
end

local settings = {
  rope = scaled_angles,
  rope_pairs = "halves",
  -- The share of each head that turns. A model that reads it from its config extends `partial`.
  rope_fraction = 1,
  rope_size = setting.integer("rope.dimension_count", function(config, m)
    assert((stated_fraction(config) or m.rope_fraction) == m.rope_fraction,
      "config.json sets partial_rotary_factor, which this architecture does not handle")
    return math.floor(m.head_size * m.rope_fraction)
  end, function(m) return math.floor(m.head_size * m.rope_fraction) end),
  rope_base = setting.number("rope.freq_base", function(config)
    return parameters(config).rope_theta or config.rope_theta or config.rotary_emb_base
  end, 10000),
  rope_scaling = setting.text("rope.scaling.type", function(config)
    local name = scaling_type(config)
    assert(gguf_scaling_types[name] ~= nil, ("the RoPE scaling '%s' is not handled"):format(name))
    return gguf_scaling_types[name]
  end, "linear"),
  rope_factor = setting.number({ "rope.scaling.factor", "rope.scale_linear" }, function(config, m)
    local name = gguf_scaling_types[scaling_type(config)]
    assert(name ~= "linear" or parameters(config).factor, "linear RoPE scaling needs a factor")
    return name and (parameters(config).factor or m.context_length / m.rope_original_context)
  end, 1),
  rope_original_context = setting.count("rope.scaling.original_context_length", function(config)
    return config.original_max_position_embeddings
      or parameters(config).original_max_position_embeddings
  end, function(m) return m.context_length end),
  rope_amplitude = setting.number("rope.scaling.attn_factor", function(config, m)
    return m.rope_scaling == "longrope" and (parameters(config).attention_factor
      or math.sqrt(1 + math.log(math.max(m.rope_factor, 1), m.rope_original_context)))
  end, 1),
  -- Each section follows one axis of an image. Text moves along all of them together.
  rope_sections = setting.list("rope.dimension_sections", function(config)
    local sections = parameters(config).mrope_section
    return sections and { sections[1], sections[2], sections[3], sections[4] or 0 }
  end, false),
  context_is_fixed = setting.flag("myna.context_is_fixed",
    function(config) return scaling_type(config) == "dynamic" end, false),

  yarn_beta_fast = setting.number("rope.scaling.yarn_beta_fast", parameter "beta_fast", 32),
  yarn_beta_slow = setting.number("rope.scaling.yarn_beta_slow", parameter "beta_slow", 1),
  yarn_rounds = setting.flag("myna.rope.yarn_rounds", parameter "truncate", true),
  yarn_amplitude = setting.number("rope.scaling.yarn_attn_factor", function(config, m)
    local stated = parameters(config)
    if m.rope_scaling ~= "yarn" then return nil end
    local has_weights = (stated.mscale or 0) ~= 0 and (stated.mscale_all_dim or 0) ~= 0
    if stated.attention_factor or not has_weights then return stated.attention_factor end
    return yarn_amplitude(m.rope_factor, stated.mscale)
      / yarn_amplitude(m.rope_factor, stated.mscale_all_dim)
  end, function(m) return yarn_amplitude(m.rope_factor) end),
}

---@type Family
local full = {
  settings = settings,
  tensors = {
    rope_freqs = llama3_divisors,
    rope_factors_long = stated_divisors "long_factor",
    rope_factors_short = stated_divisors "short_factor",
  },
  ignores = { "rotary_pct", "rope.scaling.yarn_ext_factor" },
}

return {
  ---Turns the whole of each head.
  full = full,
  ---Turns as much of each head as the config says.
  ---@type Family
  partial = {
    extends = { full },
    settings = { rope_fraction = setting.number(false, stated_fraction, 1) },
    -- Some configs repeat it outside rope_parameters.
    ignores = { "partial_rotary_factor" },
  },
  parameters = parameters,
  yarn_amplitude = yarn_amplitude,
  ---The setting `rope`, at another position than the token's own.
  ---@type fun(scope: Scope, position: Value): Angles
  scaled = scaled_angles,
  ---Angles with a base of their own and no scaling.
  ---@param scope Scope
  ---@param base number
  ---@param position Value?
  ---@return Angles
  unscaled = function(scope, base, position)
    return angles(scope, frequencies(base, scope.rope_size), 1, position)
  end,
}
