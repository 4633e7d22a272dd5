-- The Dense modules of sentence-transformers: one or two linear layers after the pooling. Any
-- architecture can have them, under names that no file's own can collide with.
local checks = require "checks"
local definition = require "definition"

local dense = {}

local setting = definition.setting
local gguf_names = { "dense_2", "dense_3" }
local is_tanh = { Tanh = true, Identity = false }

local function listed(config)
  local modules = config["modules.json"]
  local list = type(modules) == "table" and modules.Pooling and modules.Dense or {}
  if #list > #gguf_names then checks.fail("more than two Dense modules are not handled") end
  return list
end

local function activates(module)
  local name = string.match(tostring(module.activation_function or "Tanh"), "[^.]*$")
  if is_tanh[name] == nil or module.use_residual then
    checks.fail("%s: only the activations Tanh and Identity are handled, with no residual",
      module.path)
  end
  return is_tanh[name]
end

---@return Family
function dense.family()
  local settings, tensors = {}, {}
  for index, name in ipairs(gguf_names) do
    local function from(read)
      return function(config) return listed(config)[index] and read(listed(config)[index]) end
    end
    settings[name .. ".tanh"] = setting.flag("myna." .. name .. "_tanh", from(activates), false)
    for _, side in ipairs { "in", "out" } do
      settings[name .. "." .. side] = setting.count(name .. "_feat_" .. side,
        from(function(module) return module[side .. "_features"] end), false)
    end
    tensors[name .. ".linear"] = { gguf = name, make = function(find, _, config)
      local module = listed(config)[index]
      if not module then return nil end
      local weight, bias = find(module.path .. ".linear")
      return weight or checks.fail("the weights of %s are missing", module.path), bias
    end }
  end
  return { settings = settings, tensors = tensors, skips = { "*_Dense.linear.*" } }
end

---@param model table
---@param pooled Value
---@param must_be_linear boolean Whether the engine goes on to average the rows of several steps.
---@return Value
function dense.apply(model, pooled, must_be_linear)
  for _, name in ipairs(gguf_names) do
    if model:has(name .. ".linear") then pooled = model[name .. ".linear"](pooled) end
    if model[name .. ".tanh"] then
      if must_be_linear then checks.fail("a Tanh after a causal model's mean is not handled") end
      pooled = native.apply("tanh", pooled)
    end
  end
  return pooled
end

return dense
