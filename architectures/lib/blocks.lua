-- The parts that most decoders share. Each takes the layer, or the model, whose weights it uses.
local blocks = {}

local function relu(x) return max(x, 0) end

-- Under their names in transformers.
local activations = {
  silu = silu, swish = silu, gelu = gelu, gelu_python = gelu, gelu_new = gelu_tanh,
  gelu_fast = gelu_tanh, gelu_pytorch_tanh = gelu_tanh, gelu_accurate = gelu_tanh, relu = relu,
  relu2 = function(x) return relu(x) * relu(x) end,
  quick_gelu = function(x) return x * sigmoid(x * 1.702) end,
  mish = function(x) return x * tanh(softplus(x)) end,
  tanh = tanh, sigmoid = sigmoid, linear = function(x) return x end,
}

---Applies the function that the setting `activation` names.
---@param layer Scope
---@param x Value
---@return Value
function blocks.activate(layer, x)
  local activation = activations[layer.activation]
  return assert(activation, ("the activation '%s' is not handled"):format(layer.activation))(x)
end

---@param count integer
---@param number number
---@return Value # A constant that holds the number `count` times.
function blocks.filled(count, number)
  local list = {}
  for index = 1, count do list[index] = number end
  return constant(list)
end

---@param x Value
---@param limit number 0 means none.
---@return Value
function blocks.soft_cap(x, limit)
  return limit > 0 and tanh(x / limit) * limit or x
end

---@param x Value
---@param limit number 0 means none.
---@return Value
function blocks.clamp(x, limit)
  return limit > 0 and min(max(x, -limit), limit) or x
end

---The row of a learned table for each token's position.
---@param m Scope
---@return Value
function blocks.position_rows(m)
  local rows = m.position_embd
  assert(rows:size(0) >= m.context_length, "position_embd has fewer rows than the context")
  return lookup(rows, positions()):flatten()
end

---ALiBi's penalty for each step of distance, by head.
---@param heads integer
---@param reach number? The gentlest slope is 2 ^ -reach; 8 by default.
---@return Value
function blocks.alibi_slopes(heads, reach)
  local whole, slopes = 1, {}
  while 2 * whole <= heads do whole = 2 * whole end
  for head = 1, heads do
    slopes[head] = 2 ^ (-(reach or 8) * (head <= whole and head or head - whole - 0.5) / whole)
  end
  return constant(slopes)
end

---Queries, keys and values, each as [heads, size], from three matrices or from a fused one.
---@param layer Scope
---@param x Value
---@return Value, Value, Value
function blocks.qkv(layer, x)
  local heads, kv_heads, size = layer.heads, layer.kv_heads, layer.head_size
  local q, k, v
  if layer:has "attn_qkv" then
    q, k, v = layer.attn_qkv:split_rows(heads * size, kv_heads * size, kv_heads * layer.value_size)
  else
    q, k, v = layer.attn_q, layer.attn_k, layer.attn_v
  end
  return q(x, heads, size), k(x, kv_heads, size), v(x, kv_heads, layer.value_size)
end

---Caches the keys and values, and attends with the layer's window, scale and cap.
---@param layer Scope
---@param q Value
---@param k Value
---@param v Value
---@param options AttentionOptions?
---@return Value
function blocks.attend(layer, q, k, v, options)
  local all = { scale = layer.attention_scale, soft_cap = layer.attention_cap }
  for name, value in pairs(options or {}) do all[name] = value end
  return attention(q, layer:cache { window = layer.window }:append(k, v), all)
end

---down(activation(up x))
---@param layer Scope
---@param x Value
---@return Value
function blocks.mlp(layer, x)
  return layer.ffn_down(blocks.activate(layer, layer.ffn_up(x)))
end

---down(activation(gate x) * up x). Without `ffn_gate`, the first half of `ffn_up` is the gate.
---@param layer Scope
---@param x Value
---@param suffix string? Chooses other tensors: "_shexp" for a shared expert.
---@return Value
function blocks.gated_mlp(layer, x, suffix)
  local up, down = layer["ffn_up" .. (suffix or "")], layer["ffn_down" .. (suffix or "")]
  local width, gate = not suffix and layer.ffn_width or down:size(), "ffn_gate" .. (suffix or "")
  if up:size(0) == 2 * width and not layer:has(gate) then
    gate, up = up:split_rows(width, width)
  else
    gate = layer[gate]
  end
  return down(blocks.activate(layer, gate(x, width)) * up(x, width))
end

---The logits, by the output matrix or else by the embedding table. An embedder stops before them.
---@param m Scope
---@param x Value
---@return Value
function blocks.head(m, x)
  if m:embeds_with(x) then return x end
  return (m:has "output" and m.output or m.token_embd)(x, m.token_embd:size(0))
end

return blocks
