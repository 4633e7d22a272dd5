-- MiniCPM: Granite's computation, with scales that follow from the depth and the width.
local granite = require "granite"

local function branch_scale(config, m) return (config.scale_depth or 1) / m.layer_count ^ 0.5 end

local function logit_divisor(config, m) return m.width / (config.dim_model_base or 1) end

return architecture {
  name = "minicpm",
  classes = { "MiniCPMForCausalLM" },
  extends = { granite },
  -- The first GGUF files leave out the scales, which every model then shared.
  settings = {
    embedding_scale =
      setting.number("embedding_scale", function(config) return config.scale_emb or 1 end, 12),
    branch_scale = setting.number("residual_scale", branch_scale,
      function(m) return 1.4 / m.layer_count ^ 0.5 end),
    logit_divisor =
      setting.number("logit_scale", logit_divisor, function(m) return m.width / 256 end),
    attention_scale = function(layer) return layer.head_size ^ -0.5 end,
    uses_rope = true,
  },
  requires = { sparse_config = false },
}
