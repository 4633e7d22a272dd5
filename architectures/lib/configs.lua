-- Readers of config.json, for the `from` of a setting.
local configs = {}

---For an option that has one value when it is left out, and is switched off by null.
---@param key string
---@param when_absent number
---@return fun(config: table): number
function configs.nullable(key, when_absent)
  return function(config)
    local value = config[key]
    return value == nil and when_absent or value or 0
  end
end

---For an option whose default in a config differs from its default in a GGUF.
---@param key string
---@param when_absent any
---@return fun(config: table): any
function configs.or_else(key, when_absent)
  return function(config)
    local value = config[key]
    if value == nil then return when_absent end
    return value
  end
end

---@param group string
---@param key string
---@return fun(config: table): any # The option `key` of the object `group`.
function configs.nested(group, key)
  return function(config) return (config[group] or {})[key] end
end

---@param config table
---@return integer? # How many layers come before the first that has experts.
function configs.leading_dense_layers(config)
  for index, kind in ipairs(config.mlp_layer_types or {}) do
    if kind ~= "dense" then return index - 1 end
  end
  return config.first_k_dense_replace
end

---@param width_key string
---@param count_key string
---@return fun(config: table): integer? # The width of all the shared experts together.
function configs.shared_width(width_key, count_key)
  return function(config)
    return config[width_key] and config[count_key] and config[width_key] * config[count_key]
  end
end

---Fails, naming the option, unless it is left out or has one of the values that are handled.
---@param options table
---@param key string
---@param ... any
function configs.expect(options, key, ...)
  local value = options[key]
  for _, handled in ipairs { ... } do
    if value == nil or value == handled then return end
  end
  error(("config.json sets %s to %s, which is not handled"):format(key, tostring(value)), 2)
end

---A setting that only examines the config, for what the field `requires` cannot say.
---@param check fun(config: table, m: Scope)
---@return Setting
function configs.check(check)
  return setting.flag(false, function(config, m) check(config, m) end, false)
end

return configs
