-- Rearrangements that turn a checkpoint's tensors into those of a GGUF file. Each `view` applies
-- to a weight and to its bias alike.
local views = {}

---Sees the rows as a grid of the given lengths, and exchanges its last two axes.
---@param tensor Value
---@param outer integer
---@param across integer
---@param down integer
---@param run integer? How many neighbouring rows move together; 1 by default.
---@return Value
function views.regroup_rows(tensor, outer, across, down, run)
  local shape = tensor:shape()
  if across == 1 or down == 1 then return tensor end
  local grid = tensor:reshape(outer, across, down, run or 1, #shape > 1 and shape[#shape] or 1)
  return grid:transpose(1, 2):reshape(shape)
end

---Reorders the rows of each head, so that RoPE pairs neighbours where it paired halves.
---@param tensor Value
---@param layer Scope
---@return Value
function views.adjacent_pairs(tensor, layer)
  return views.regroup_rows(tensor, -1, 2, layer.head_size // 2)
end

---For models whose GGUF has its queries and keys in `adjacent_pairs`, as Llama's has. It follows a
---family of `rotary` in `extends`.
---@type Family
views.paired_heads = {
  settings = { rope_pairs = "adjacent" },
  tensors = {
    attn_q = { "self_attn.q_proj", view = views.adjacent_pairs },
    attn_k = { "self_attn.k_proj", view = views.adjacent_pairs },
    attn_qkv = false,
  },
}

---For GPT-2's Conv1D, which stores [inputs, outputs].
---@param tensor Value
---@return Value
function views.transposed(tensor)
  return #tensor:shape() > 1 and tensor:transpose() or tensor
end

---For a matrix of one row.
---@param tensor Value
---@return Value
function views.flat(tensor) return tensor:flatten() end

---For a norm that multiplies by 1 + weight.
---@param tensor Value
---@return Value
function views.plus_one(tensor) return tensor + 1 end

---For the logarithm of a rate of decay.
---@param tensor Value
---@return Value
function views.negative_exp(tensor) return -exp(tensor) end

---For a depthwise convolution, which PyTorch stores as [channels, 1, taps].
---@param tensor Value
---@return Value
function views.taps(tensor)
  return #tensor:shape() > 1 and tensor:reshape(tensor:size(0), -1) or tensor
end

---Takes rows stored as groups of [first part, second part, ...] apart.
---@param tensor Value
---@param groups integer
---@param ... integer The rows of each part in one group.
---@return Value ... # Each part, with the rows of every group.
function views.ungroup_rows(tensor, groups, ...)
  local shape, parts, first = tensor:shape(), {}, 0
  local grid = tensor:reshape(groups, -1, shape[2] or 1)
  for index, rows in ipairs { ... } do
    parts[index] = grid:slice(1, first, rows):reshape(groups * rows, shape[2])
    first = first + rows
  end
  shape[1] = groups * first
  tensor:expect(shape)
  return table.unpack(parts)
end

---For fused rows stored as [key head][its queries, key, value].
---@param tensor Value
---@param layer Scope
---@return Value # All queries, all keys, all values.
function views.qkv_by_kind(tensor, layer)
  local groups, size = layer.kv_heads, layer.head_size
  if groups == 1 then return tensor end
  return concat({ views.ungroup_rows(tensor, groups, layer.heads // groups * size, size, size) }, 0)
end

---Stacks tensors that are numbered from 0.
---@param find Find
---@param count integer
---@param pattern string With %d for the number.
---@return Value? # Nothing if the first is absent.
function views.stack(find, count, pattern)
  local parts = {}
  for number = 0, count - 1 do
    local part = find(pattern:format(number))
    if number == 0 and not part then return nil end
    assert(part, ("the checkpoint lacks the tensor %s.weight"):format(pattern:format(number)))
    parts[number + 1] = part:reshape(1, table.unpack(part:shape()))
  end
  return parts[1] and concat(parts, 0)
end

---@param part integer 0 or 1.
---@return fun(tensor: Value): Value # That half of the rows of a matrix, or of each in a stack.
function views.half(part)
  return function(tensor)
    local axis = #tensor:shape() > 1 and -2 or -1
    local rows = tensor:size(axis) // 2
    return tensor:slice(axis, part * rows, rows)
  end
end

return views
