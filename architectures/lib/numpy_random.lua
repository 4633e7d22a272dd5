-- NumPy's default generator, from which some checkpoints derive constants that they do not store.
-- It is PCG64, seeded through a SeedSequence. A 128-bit number is its high and low halves.
local numpy_random = {}

local low_32 = 0xffffffff
local step_high, step_low = 0x2360ed051fc65da4, 0x4385df649fccf645

local function full_product(a, b)
  local cross = (a >> 32) * (b & low_32) + ((a & low_32) * (b & low_32) >> 32)
  local other = (a & low_32) * (b >> 32) + (cross & low_32)
  return (a >> 32) * (b >> 32) + (cross >> 32) + (other >> 32), a * b
end

local function sum(high, low, other_high, other_low)
  return high + other_high + (math.ult(low + other_low, low) and 1 or 0), low + other_low
end

-- Each call hashes a word with the next of a series of keys.
local function hasher(key, key_step)
  return function(word)
    word = word ~ key
    key = key * key_step & low_32
    word = word * key & low_32
    return word ~ word >> 16
  end
end

local function seed_words(seed)
  local hash, pool, words = hasher(0x43b0d7e5, 0x931e8875), {}, {}
  for index = 1, 4 do pool[index] = hash(index == 1 and seed or 0) end
  for from = 1, 4 do
    for to = 1, 4 do
      if from ~= to then
        local mixed = 0xca01f9dd * pool[to] - 0x4973f715 * hash(pool[from]) & low_32
        pool[to] = mixed ~ mixed >> 16
      end
    end
  end
  hash = hasher(0x8b51f9dd, 0x58f38ded)
  for index = 0, 3 do
    words[index + 1] = hash(pool[2 * index % 4 + 1]) | hash(pool[2 * index % 4 + 2]) << 32
  end
  return table.unpack(words)
end

local function generator(seed)
  local start_high, start_low, stream_high, stream_low = seed_words(seed)
  local add_high, add_low = stream_high << 1 | stream_low >> 63, stream_low << 1 | 1
  local high, low = sum(add_high, add_low, start_high, start_low)
  local function draw()
    local carried, product_low = full_product(low, step_low)
    high, low = sum(carried + high * step_low + low * step_high, product_low, add_high, add_low)
    local folded, turn = high ~ low, high >> 58
    return folded >> turn | folded << 64 - turn
  end
  draw()
  return draw
end

---What `default_rng(seed).integers(0, bound, count)` gives.
---@param seed integer Below 2^32.
---@param bound integer Above 2^32.
---@param count integer
---@return integer[]
function numpy_random.integers(seed, bound, count)
  assert(seed >> 32 == 0 and bound >> 32 > 0, "this seed or bound is not handled")
  -- Lemire's method rejects the 2^64 % bound lowest remainders.
  local rejected = (math.maxinteger % bound + 1) % bound * 2 % bound
  local draw, list = generator(seed), {}
  while #list < count do
    local value, remainder = full_product(draw(), bound)
    if not math.ult(remainder, rejected) then table.insert(list, value) end
  end
  return list
end

return numpy_random
