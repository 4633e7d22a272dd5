-- AltUp: the state is several streams. A layer computes on the first, and the others follow by a
-- learned guess that its result then corrects.
local views = require "views"

local alternating_updates = {}

local function stacked(name)
  return function(find, m) return views.stack(find, m.streams - 1, name .. ".%d") end
end

---@type Family
alternating_updates.family = {
  settings = { streams = setting.count("altup.num_inputs", "altup_num_inputs", 4) },
  requires = { altup_active_idx = 0, altup_correct_scale = true },
  tensors = {
    altup_proj = stacked "altup_projections",
    altup_unembd_proj = stacked "altup_unembed_projections",
    altup_router = "altup.modality_router",
    altup_router_norm = "altup.router_norm",
    altup_predict_coef = "altup.prediction_coefs",
    altup_correct_coef = "altup.correction_coefs",
    altup_correct_scale = "altup.correct_output_scale",
  },
}

---@param streams Value [streams, width]
---@param index integer
---@return Value
function alternating_updates.stream(streams, index) return streams:slice(0, index, 1):flatten() end

-- The first stream, then each other through its matrix, at the magnitude of the first.
local function projected(m, matrices, stream_at)
  local first = stream_at(0)
  local magnitude, streams = sqrt((first * first):mean()), { first }
  for index = 1, m.streams - 1 do
    local y = linear(stream_at(index), matrices:slice(0, index - 1, 1):reshape(m.width, m.width))
    streams[index + 1] = y * magnitude / sqrt(max((y * y):mean(), 1e-5))
  end
  return concat(streams):reshape(m.streams, m.width)
end

---@param m Scope
---@param x Value
---@return Value # [streams, width]
function alternating_updates.spread(m, x)
  return projected(m, m.altup_proj, function() return x end)
end

---@param m Scope
---@param streams Value
---@return Value # [width]
function alternating_updates.merge(m, streams)
  local function stream_at(index) return alternating_updates.stream(streams, index) end
  return projected(m, m.altup_unembd_proj, stream_at):transpose():mean():flatten()
end

local function modalities(layer, x)
  return tanh(layer.altup_router(rms_norm(x, layer.altup_router_norm, layer.eps) / layer.width))
end

---@param layer Scope
---@param streams Value
---@param compute Branch Gives the first stream's new value.
---@return Value
function alternating_updates.update(layer, streams, compute)
  local count = layer.streams
  local first = alternating_updates.stream(streams, 0)
  local mixing = layer.altup_predict_coef(modalities(layer, first), count, count)
  local guesses = streams + product(mixing, streams:transpose())
  local guess = alternating_updates.stream(guesses, 0)
  local result = compute(layer, guess)
  local gains = layer.altup_correct_coef(modalities(layer, result), count, 1) + 1
  return guesses + gains * (result - guess)
end

return alternating_updates
