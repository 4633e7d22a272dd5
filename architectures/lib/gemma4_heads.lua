-- The family of Gemma 4's heads: full layers have wider ones than sliding layers, perhaps fewer,
-- and turn only their fastest pairs.
local configs, rotary, windows = require "configs", require "rotary", require "windows"

-- Later configs state what is special to full layers under per_layer_config.
local function of_full_layers(config, key)
  local value
  for _, options in pairs(config.per_layer_config or {}) do
    for name in pairs(options) do
      assert(name == "head_dim" or name == "num_key_value_heads",
        ("config.json sets %s in per_layer_config, which is not handled"):format(name))
    end
    value = options[key] or value
  end
  return value
end

local function full_head_size(config)
  if not config.per_layer_config then return config.global_head_dim or 512 end
  return of_full_layers(config, "head_dim") or config.head_dim
end

local function kv_heads(config, m)
  local usual = config.num_key_value_heads or 4
  local full = of_full_layers(config, "num_key_value_heads")
    or config.attention_k_eq_v and config.num_global_key_value_heads or usual
  return m:each_layer(function(index) return m:layer(index).slides and usual or full end)
end

-- A divisor of 1e30 keeps a pair still.
local function frequency_divisors(_, m, config)
  local stated, divisors = rotary.parameters(config), {}
  configs.expect(stated, "rope_type", "proportional")
  local share = stated.partial_rotary_factor or stated.rope_type and 1 or 0.25
  for pair = 1, m.rope_size // 2 do
    divisors[pair] = pair <= share * m.rope_size / 2 and (stated.factor or 1) or 1e30
  end
  return constant(divisors)
end

local function same_as(name, key)
  local function value(m) return m[name] end
  return setting.count(key, function(_, m) return value(m) end, value)
end

---@type Family
return {
  extends = {
    windows.flagged(function(index, _, m) return index % 6 ~= 5 and index < m.layer_count - 1 end),
  },
  settings = {
    full_head_size = setting.count("attention.key_length", full_head_size),
    sliding_head_size = setting.count("attention.key_length_swa", "head_dim"),
    head_size = function(layer)
      return layer.slides and layer.sliding_head_size or layer.full_head_size
    end,
    value_size = same_as("full_head_size", "attention.value_length"),
    sliding_value_size = same_as("sliding_head_size", "attention.value_length_swa"),
    rope_size = same_as("full_head_size", "rope.dimension_count"),
    sliding_rope_size = same_as("sliding_head_size", "rope.dimension_count_swa"),
    kv_heads = setting.count("attention.head_count_kv", kv_heads),
  },
  tensors = { rope_freqs = frequency_divisors },
}
