-- The methods and operators of values, and of weights: a tensor together with its bias.
local checks = require "checks"

local values = {}

local Weights = {}
---For each Weights object, the function that gives its "weight" or its "bias".
local parts_of = {}

---@param part fun(name: "weight"|"bias"): Value?
---@return Weights
function values.weights(part)
  local weights = setmetatable({}, Weights)
  parts_of[weights] = part
  return weights
end

---Weights stand for their tensor wherever a value is expected.
---@param x any
function values.plain(x)
  return parts_of[x] and x.weight or x
end

---@param x any
---@return Value? weight
---@return Value? bias
function values.with_bias(x)
  if parts_of[x] then return x.weight, x.bias end
  return x or nil, nil
end

local plain = values.plain

---@param name string
---@return function
function values.elementwise(name)
  return function(...)
    local operands = table.pack(...)
    for index = 1, operands.n do operands[index] = plain(operands[index]) end
    return native.apply(name, table.unpack(operands, 1, operands.n))
  end
end

local function shape_of(first, ...) return type(first) == "table" and first or { first, ... } end

local methods = {}

function methods.shape(x) return native.shape(plain(x)) end

function methods.size(x, axis)
  local shape = methods.shape(x)
  axis = axis or -1
  return shape[axis < 0 and #shape + axis + 1 or axis + 1]
    or checks.fail("a value with %d axes has no axis %d", #shape, axis)
end

function methods.expect(x, ...)
  native.expect(plain(x), methods.shape(x), shape_of(...))
  return x
end

function methods.reshape(x, ...)
  local shape = shape_of(...)
  if table.concat(shape, " ") == table.concat(methods.shape(x), " ") then return plain(x) end
  return native.reshape(plain(x), shape)
end

function methods.flatten(x)
  return #methods.shape(x) == 1 and plain(x) or native.reshape(plain(x), { -1 })
end

function methods.slice(x, axis, first, count, step)
  return native.slice(plain(x), axis, first, count, step or 1)
end

local function split(x, axis, take, sizes)
  local parts, first = {}, 0
  for index, size in ipairs(sizes) do parts[index], first = take(first, size), first + size end
  local shape = methods.shape(x)
  shape[axis < 0 and #shape or 1] = first
  methods.expect(x, shape)
  return table.unpack(parts)
end

function methods.split(x, ...)
  return split(x, -1, function(first, count) return methods.slice(x, -1, first, count) end, { ... })
end

function methods.transpose(x, axis, other)
  return native.transpose(plain(x), axis or -2, other or -1)
end

function methods.bytes_as(x, type_name) return native.bytes_as(plain(x), type_name) end
function methods.broadcast(x, ...) return native.broadcast(plain(x), shape_of(...)) end
function methods.view(x, shape, strides, offset)
  return native.view(plain(x), shape, strides, offset or 0)
end
function methods.sum(x) return native.sum(plain(x)) end
function methods.max(x) return native.max(plain(x)) end
function methods.mean(x) return native.sum(plain(x)) / methods.size(x) end
function methods.values(x) return native.values(plain(x)) end

local weight_methods = {}

function weight_methods.map(weights, view)
  return values.weights(function(name)
    local tensor = weights[name]
    return tensor and view(tensor)
  end)
end

function weight_methods.split_rows(weights, ...)
  return split(weights, 0, function(first, count)
    return weights:map(function(tensor) return tensor:slice(0, first, count) end)
  end, { ... })
end

for _, group in ipairs { methods, weight_methods } do
  for name, method in pairs(group) do group[name] = native.keep_frame(method) end
end

local Value = getmetatable(native.constant { 0 })

function Value.__index(_, name) return methods[name] or checks.unknown("method", name, methods) end

function Weights.__index(weights, name)
  if name == "weight" or name == "bias" then return parts_of[weights](name) end
  return weight_methods[name] or methods[name]
    or checks.unknown("method", name, methods, weight_methods)
end

Weights.__call = native.keep_frame(function(weights, x, ...)
  local y = native.linear(plain(x), weights.weight, weights.bias)
  return ... and methods.reshape(y, ...) or y
end)

for operator, name in pairs {
  add = "add", sub = "subtract", mul = "multiply", div = "divide", idiv = "floor_divide",
  mod = "modulo", pow = "power", band = "and", bor = "or", bxor = "xor", shl = "shift_left",
  shr = "shift_right",
} do
  Value["__" .. operator] = values.elementwise(name)
  Weights["__" .. operator] = values.elementwise(name)
end

function Value.__unm(x) return native.apply("negate", plain(x)) end
Weights.__unm = Value.__unm

return values
