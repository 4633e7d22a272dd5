-- The operations that architecture files call. docs/architecture-language.md describes each.
local caches = require "caches"
local checks = require "checks"
local embedding = require "embedding"
local values = require "values"

local plain, with_bias = values.plain, values.with_bias

local operations = { constant = native.constant, integers = native.integers }

for name in string.gmatch([[abs to_float to_integer floor sqrt exp log sin cos tanh erf sigmoid
  softplus silu gelu gelu_tanh min max less less_equal equal]], "%S+") do
  operations[name] = values.elementwise(name)
end
operations.where = values.elementwise "select"

for name in string.gmatch([[positions gather scatter top_k product select_outputs pool_spans history
  linear causal_convolution selective_scan delta_rule softmax]], "%S+") do
  operations[name] = function(a, b, c, d, e)
    return native[name](plain(a), plain(b), plain(c), plain(d), plain(e))
  end
end

function operations.concat(parts, axis)
  local list = {}
  for index, part in ipairs(parts) do list[index] = plain(part) end
  return native.concat(axis or -1, table.unpack(list))
end

function operations.lookup(rows, ids) return native.lookup(plain(rows), plain(ids), false) end

function operations.embed(rows, tokens)
  return native.lookup(plain(rows), tokens, true):flatten()
end

function operations.given(width)
  local zeros = {}
  for index = 1, width do zeros[index] = 0 end
  return operations.embed(native.constant(zeros):reshape(1, width), native.token_ids())
end

function operations.segments()
  return native.apply("less_equal", 1 << embedding.segment_bit, native.token_ids())
end

local function norm(is_centered)
  return function(x, weights, epsilon)
    local scale, shift = with_bias(weights)
    return native.norm(plain(x), scale, shift, epsilon, is_centered)
  end
end
operations.rms_norm, operations.layer_norm = norm(false), norm(true)

local rope_options = { cos = "userdata", sin = "userdata", pairs = "string", offset = "number" }

function operations.rope(x, angles)
  angles = checks.fields("rope option", angles, rope_options)
  return native.rope(plain(x), angles.cos, angles.sin, angles.pairs, angles.offset or 0)
end

local attention_options = {
  scale = "number", bidirectional = "boolean", window = "number", soft_cap = "number",
  sinks = "userdata|table", slopes = "userdata|table", bias = "userdata|table",
  bias_origin = "number", value_size = "number", cross = "boolean",
}

function operations.attention(query, cache, options)
  options = checks.fields("attention option", options, attention_options)
  local state = caches.filled(cache)
  local mode = options.cross and "cross" or options.bidirectional and "bidirectional" or "causal"
  local window = options.window or state.options.window or 0
  if mode == "causal" and embedding.reads_both_ways then
    -- The window then counts the tokens on each side, and not the token itself.
    mode, window = "bidirectional", window > 0 and window + 1 or 0
  end
  return native.attention(plain(query), plain(options.sinks), plain(options.slopes),
    plain(options.bias), state.keys, state.values, options.scale or query:size() ^ -0.5, mode,
    window, options.soft_cap or 0, options.bias_origin or 0, options.value_size or 0):flatten()
end

local expert_options = {
  choices = "userdata", shares = "userdata", gate = "userdata|table", up = "userdata|table",
  down = "userdata|table", activation = "function",
}

function operations.experts(x, options)
  options = checks.fields("experts option", options, expert_options)
  if not options.activation then checks.fail("experts need an activation") end
  local gate, gate_bias = with_bias(options.gate)
  local up, up_bias = with_bias(options.up)
  local down, down_bias = with_bias(options.down)
  return native.experts(plain(x), options.choices, options.shares, up, down, gate, gate_bias,
    up_bias, down_bias, options.activation)
end

return operations
