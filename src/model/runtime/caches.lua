-- Paged state. A cache takes its shape from the first rows that are appended to it.
local checks = require "checks"
local embedding = require "embedding"
local values = require "values"

local caches = {}

local cache_options = {
  name = "string", window = "number", stride = "number", source = "boolean", exact = "boolean",
}

---@class CacheState
---@field options table
---@field keys integer? The program's cache.
---@field values integer? The same as `keys`, where those serve as values too.

local states = {}
local methods = {}
local Cache = {
  __index = function(_, name) return methods[name] or checks.unknown("method", name, methods) end,
}

---@param cache any
---@return CacheState
function caches.filled(cache)
  local state = states[cache] or checks.fail("expected a cache, as layer:cache() gives")
  if not state.keys then checks.fail("nothing has been appended to this cache") end
  return state
end

local function write(state, role, rows)
  local options, shape = state.options, values.plain(rows):shape()
  if #shape ~= 2 then checks.fail("a cache takes [heads, size], not %d axes", #shape) end
  state[role] = state[role] or native.add_cache(shape[1], shape[2],
    options.exact and "exact" or role, options.stride or 1, options.source and "source" or "own",
    not embedding.reads_both_ways and options.window or 0)
  native.write_cache(values.plain(rows), state[role])
end

methods.append = native.keep_frame(function(cache, keys, cached_values)
  local state = states[cache]
  write(state, "keys", keys)
  if cached_values then write(state, "values", cached_values) else state.values = state.keys end
  return cache
end)

methods.read = native.keep_frame(function(cache, indices)
  local state = caches.filled(cache)
  -- Even the same indices give each token its own rows.
  indices = values.plain(indices) + native.positions() * 0
  return native.read_cache(indices, state.keys), native.read_cache(indices, state.values)
end)

local by_name = {}

---The same owner and name give the same cache, in every entry point.
---@param owner string
---@param options table?
---@return Cache
function caches.find(owner, options)
  options = checks.fields("cache option", options, cache_options)
  local name = owner .. (options.name or "")
  if not by_name[name] then
    by_name[name] = setmetatable({}, Cache)
    states[by_name[name]] = { options = options }
  end
  for key, value in pairs(options) do
    if states[by_name[name]].options[key] ~= value then
      checks.fail("this cache was made with another %s", key)
    end
  end
  return by_name[name]
end

return caches
