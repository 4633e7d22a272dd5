-- Families for models whose sliding layers treat positions otherwise than their full ones. Each
-- follows a family of `rotary` in `extends`.
local configs, rotary = require "configs", require "rotary"

local full_angles = rotary.full.settings.rope

local function sliding_base(config)
  local stated = rotary.parameters(config, "sliding_attention")
  configs.expect(stated, "rope_type", "default")
  return stated.rope_theta or config.rope_local_base_freq
end

return {
  ---Sliding layers have a base of their own, and no scaling.
  ---@type Family
  own_base = {
    settings = {
      sliding_rope_base = setting.number("rope.freq_base_swa", sliding_base,
        function(m) return m.rope_base end),
      sliding_rope_size = function(layer) return layer.rope_size end,
      rope = function(layer)
        if layer.window == 0 then return full_angles(layer) end
        local shape = { rope_size = layer.sliding_rope_size, rope_pairs = layer.rope_pairs }
        return rotary.unscaled(shape, layer.sliding_rope_base)
      end,
    },
  },
  ---Only sliding layers have positions, unless the model has no window at all.
  ---@type Family
  only_sliding = {
    settings = {
      rope = function(layer)
        return (layer.slides or layer.sliding_window == 0) and full_angles(layer)
      end,
    },
  },
  ---Only the layers that `no_rope_layers` marks with 1 have positions: by default, three in four.
  ---@type Family
  marked_layers = {
    settings = {
      has_rope = setting.flag("myna.rope_layers", function(config, m)
        local marks, period = config.no_rope_layers or {}, config.no_rope_layer_interval or 4
        return m:each_layer(function(index)
          return marks[index + 1] == 1 or #marks == 0 and (index + 1) % period ~= 0
        end)
      end, function(m) return m:each_layer(function(index) return index % 4 ~= 3 end) end),
      rope = function(layer) return layer.has_rope and full_angles(layer) end,
    },
  },
}
