-- GLM-5: DeepSeek-V3.2, where a layer may reuse the tokens that the one before it chose.
local deepseek32 = require "deepseek32"

local function own_indexers(config, m)
  local listed = config.indexer_types or config.index_topk_pattern
  local period, offset = config.index_topk_freq or 1, config.index_skip_topk_offset or 2
  return m:each_layer(function(index)
    if type(listed) == "string" then return listed:sub(index + 1, index + 1) == "F" end
    if listed then return listed[index + 1] == "full" end
    return math.max(index - offset + 1, 0) % math.max(period, 1) == 0
  end)
end

local function having_tensors(m)
  return m:each_layer(function(index) return m:layer(index):has "index_k" end)
end

return architecture {
  name = "glm-dsa",
  classes = { "GlmMoeDsaForCausalLM" },
  extends = { deepseek32 },
  settings = {
    index_pairs = "adjacent",
    has_indexer = setting.flag("attention.indexer.types", own_indexers, having_tensors),
  },
  -- Some checkpoints store an indexer in the layers that reuse another's too.
  skips = { "*.indexer.*" },
}
