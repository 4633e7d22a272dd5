-- The usual kinds of self-attention, from the normed state to the output projection.
local blocks = require "blocks"

local self_attention = {}

---Adds the setting `qkv_limit`, for models that clamp their queries, keys and values.
---@type Family
self_attention.clamping = {
  settings = { qkv_limit = setting.number("attention.clamp_kqv", "clip_qkv", 0) },
}

---@param layer Scope
---@param q Value
---@param k Value
---@param v Value
---@return Value, Value, Value
function self_attention.clamped(layer, q, k, v)
  local limit = layer.qkv_limit
  return blocks.clamp(q, limit), blocks.clamp(k, limit), blocks.clamp(v, limit)
end

---`blocks.qkv`, with an RMS norm of each query and key head.
---@param layer Scope
---@param x Value
---@return Value, Value, Value
function self_attention.head_normed_qkv(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  return rms_norm(q, layer.attn_q_norm, layer.eps), rms_norm(k, layer.attn_k_norm, layer.eps), v
end

---`blocks.qkv`, with one RMS norm of all the queries and one of all the keys.
---@param layer Scope
---@param x Value
---@return Value, Value, Value
function self_attention.jointly_normed_qkv(layer, x)
  local function normed(heads, weights)
    return rms_norm(heads:flatten(), weights, layer.eps):reshape(heads:shape())
  end
  local q, k, v = blocks.qkv(layer, x)
  return normed(q, layer.attn_q_norm), normed(k, layer.attn_k_norm), v
end

---Turns the queries and keys, unless the layer's `rope` is false, and attends.
---@param layer Scope
---@param q Value
---@param k Value
---@param v Value
---@param options AttentionOptions?
---@return Value # The heads' results, before the output projection.
function self_attention.attend(layer, q, k, v, options)
  local angles = layer.rope
  if angles then q, k = rope(q, angles), rope(k, angles) end
  return blocks.attend(layer, q, k, v, options)
end

---@param qkv fun(layer: Scope, x: Value): Value, Value, Value
---@return Branch
function self_attention.with(qkv)
  return function(layer, x)
    return layer.attn_output(self_attention.attend(layer, qkv(layer, x)))
  end
end

---Normed heads, whose results pass a sigmoid gate.
---@type Branch
function self_attention.gated(layer, x)
  local heads = self_attention.attend(layer, self_attention.head_normed_qkv(layer, x))
  return layer.attn_output(heads * sigmoid(layer.attn_gate(x)))
end

---Llama's.
self_attention.plain = self_attention.with(blocks.qkv)
---Qwen3's.
self_attention.head_normed = self_attention.with(self_attention.head_normed_qkv)
---OLMo 2's.
self_attention.jointly_normed = self_attention.with(self_attention.jointly_normed_qkv)
---With `clamping`.
self_attention.plain_clamped = self_attention.with(function(layer, x)
  return self_attention.clamped(layer, blocks.qkv(layer, x))
end)

return self_attention
