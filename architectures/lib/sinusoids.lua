-- The first Transformer's fixed embedding of positions.
local sinusoids = {}

---@param position Value
---@param width integer
---@param steps integer After how many elements the frequency has fallen from 1 to 1 / 10000.
---@return Value # All the sines, then all the cosines.
function sinusoids.at(position, width, steps)
  local frequencies = {}
  for index = 1, width // 2 do frequencies[index] = 10000 ^ ((1 - index) / steps) end
  local turns = position * constant(frequencies)
  return concat { sin(turns), cos(turns) }
end

return sinusoids
