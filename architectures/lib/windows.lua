-- Families that give the setting `window` to the layers whose attention slides.
local windows = {}

---@param config table
---@return boolean[]? # For each layer, whether it slides, where the config lists them.
function windows.listed(config)
  if not config.layer_types then return nil end
  local sliding = {}
  for index, name in ipairs(config.layer_types) do
    assert(name == "sliding_attention" or name == "full_attention",
      ("the layer type '%s' is not handled"):format(name))
    sliding[index] = name == "sliding_attention"
  end
  return sliding
end

---Reads a flag for each layer: those that the config lists, or else those that a rule gives.
---@param slides fun(index: integer, config: table, m: Scope): boolean
---@return fun(config: table, m: Scope): boolean[]
function windows.listed_or(slides)
  return function(config, m)
    return windows.listed(config)
      or m:each_layer(function(index) return slides(index, config, m) end)
  end
end

---Reads a window for each layer, where the config has `use_sliding_window`.
---@param slides fun(index: integer, config: table, m: Scope): boolean If the config has no list.
---@return fun(config: table, m: Scope): integer[]?
function windows.if_used(slides)
  return function(config, m)
    local size = config.sliding_window
    if not config.use_sliding_window or size == false then return nil end
    local sliding = windows.listed_or(slides)(config, m)
    return m:each_layer(function(index) return sliding[index + 1] and (size or 4096) or 0 end)
  end
end

-- llama.cpp ignores the usual key in these models, so it is read and not written.
local unshared_keys = { "myna.sliding_window", "attention.sliding_window" }

---Every layer slides, if the config gives a size.
---@param size_from string|fun(config: table, m: Scope): integer|integer[]|false|nil
---@return Family
function windows.everywhere(size_from)
  return { settings = { window = setting.integer(unshared_keys, size_from, 0) } }
end

---Qwen's form: with `use_sliding_window`, the layers from `max_window_layers` on.
---@type Family
windows.upper_layers = windows.everywhere(windows.if_used(function(index, config)
  return index >= (config.max_window_layers or 28)
end))

local function periodic_list(m, period)
  return m:each_layer(function(index) return (index + 1) % period ~= 0 end)
end

---The last of every `period` layers sees everything, unless the checkpoint lists the layers.
---@param period integer
---@return Family
function windows.periodic(period)
  return {
    settings = {
      sliding_window = setting.integer("attention.sliding_window", "sliding_window", 0),
      -- A period, or a flag for each layer.
      sliding_pattern = setting.any("attention.sliding_window_pattern", function(config, m)
        local stated = config.sliding_window_pattern or config._sliding_window_pattern or period
        local sliding = windows.listed(config)
        for index, slides in ipairs(sliding and periodic_list(m, period) or {}) do
          if sliding[index] ~= slides then return sliding end
        end
        return not sliding and stated ~= period and stated
      end, period),
      slides = function(layer)
        local pattern = layer.sliding_pattern
        if type(pattern) ~= "table" then return (layer.index + 1) % pattern ~= 0 end
        return pattern[layer.index + 1] == true or pattern[layer.index + 1] == 1
      end,
      window = function(layer) return layer.slides and layer.sliding_window or 0 end,
    },
  }
end

---Like `periodic`, where a GGUF always has a flag for each layer.
---@param slides fun(index: integer, config: table, m: Scope): boolean If the config has no list.
---@return Family
function windows.flagged(slides)
  return {
    extends = { windows.periodic(1) },
    settings = {
      sliding_pattern =
        setting.any("attention.sliding_window_pattern", windows.listed_or(slides), 1),
    },
  }
end

return windows
