-- Merges a PEFT adapter into a GGUF checkpoint. Its deltas are stored under Hugging Face names, so
-- the rules that turn such weights into a GGUF's also bring each delta to its place.

---@param tensors Tensors
---@param found Found
---@param source table
---@param place Place
---@param scope table
return function(tensors, found, source, place, scope)
  if not (place.stack and found.weight) then return end
  if not string.find(tensors.listing, "\n" .. place.prefixes[1], 1, true) then return end
  -- A rule that joins several tensors fails where the adapter has only some. They then stay
  -- unused, which is reported.
  local sought = { stored = { weight = {}, bias = {} } }
  local succeeded, delta = pcall(tensors.find_converted, tensors, sought, source, place, scope)
  local names = sought.stored.weight
  if not (succeeded and delta and #names > 0) then return end
  table.move(names, 1, #names, #found.stored.weight + 1, found.stored.weight)
  found.weight = native.add_delta(found.weight, delta)
end
