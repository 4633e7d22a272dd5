-- DeepSeek-V4's residual streams. The state is [streams, width], and each branch computes from it
-- how to read the streams, how to add to them and how to mix them.
local hyper_connections = {}

local function tensors_of(name)
  return { [name .. "_fn"] = name .. "_fn", [name .. "_base"] = name .. "_base",
    [name .. "_scale"] = name .. "_scale" }
end

---@type Family
hyper_connections.family = {
  extends = { { tensors = tensors_of "hc_attn" }, { tensors = tensors_of "hc_ffn" } },
  settings = {
    streams = setting.count("hyper_connection.count", "hc_mult", 4),
    balancing_rounds = setting.count("hyper_connection.sinkhorn_iterations", "hc_sinkhorn_iters",
      20),
    stream_eps = setting.number("hyper_connection.epsilon", "hc_eps", 1e-6),
  },
}

---@param scope Scope
---@param name string The start of the names of its tensors, as "hc_attn".
---@param state Value
---@param ... integer The sizes of the parts, each of which has its own scale.
---@return Value ...
function hyper_connections.coefficients(scope, name, state, ...)
  local all = scope[name .. "_fn"](rms_norm(state:flatten(), nil, scope.eps))
  local parts, bases = { all:split(...) }, { scope[name .. "_base"]:split(...) }
  local scales = scope[name .. "_scale"]:expect(#parts)
  for index, part in ipairs(parts) do
    parts[index] = part * scales:slice(0, index - 1, 1) + bases[index]
  end
  return table.unpack(parts)
end

-- Sinkhorn's iteration, which brings the sum of each row and each column near 1.
local function balanced_and_transposed(layer, logits)
  local function normalised(rows) return rows / (rows:sum() + layer.stream_eps) end
  local columns = normalised((softmax(logits) + layer.stream_eps):transpose())
  for _ = 2, layer.balancing_rounds do
    columns = normalised(normalised(columns:transpose()):transpose())
  end
  return columns
end

---@param layer Scope
---@param name string
---@param state Value
---@return Value # The weights with which to `read` the streams.
---@return fun(output: Value): Value # The next state, given the branch's output.
function hyper_connections.connect(layer, name, state)
  local count = layer.streams
  local reading, writing, mixing =
    hyper_connections.coefficients(layer, name, state, count, count, count * count)
  return sigmoid(reading) + layer.stream_eps, function(output)
    local mixed = product(balanced_and_transposed(layer, mixing:reshape(count, count)),
      state:transpose())
    return mixed + (2 * sigmoid(writing)):reshape(count, 1) * output
  end
end

---@param state Value
---@param weights Value
---@return Value
function hyper_connections.read(state, weights)
  return product(weights:reshape(1, -1), state:transpose()):flatten()
end

return hyper_connections
