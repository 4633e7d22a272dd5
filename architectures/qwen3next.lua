-- Qwen3-Next: the forerunner of Qwen3.5-MoE, with fused projections for the delta rule.
local qwen35moe, views = require "qwen35moe", require "views"

-- The checkpoint's rows are, for each key head: its query, its key, its values and their gates.
local function parts(tensor, layer)
  local key, values = layer.delta_key_size, layer.delta_width // layer.delta_key_heads
  return views.ungroup_rows(tensor, layer.delta_key_heads, key, key, values, values)
end

local function queries_keys_values(tensor, layer)
  local q, k, v = parts(tensor, layer)
  return concat({ q, k, v }, 0)
end

local function gates(tensor, layer) return (select(4, parts(tensor, layer))) end

return architecture {
  name = "qwen3next",
  classes = { "Qwen3NextForCausalLM" },
  extends = { qwen35moe },
  settings = {
    delta_heads_are_grouped = true,
    normalises_shares = setting.flag("myna.normalises_shares", "norm_topk_prob", true),
  },
  defaults = { rope_sections = false },
  tensors = {
    attn_qkv = { "linear_attn.in_proj_qkvz", view = queries_keys_values },
    attn_gate = { "linear_attn.in_proj_qkvz", view = gates },
    ssm_ba = "linear_attn.in_proj_ba",
  },
}
