-- CodeGen: GPT-J with one matrix for queries, keys and values.
local gptj, views = require "gptj", require "views"

-- The checkpoint has four shards of rows, each as queries, values, keys.
local function unsharded(tensor, layer)
  local rows = layer.width // 4
  local q, v, k = views.ungroup_rows(tensor, 4, rows, rows, rows)
  return concat({ q, k, v }, 0)
end

return architecture {
  name = "codegen",
  classes = { "CodeGenForCausalLM", "CodeGenModel" },
  extends = { gptj },
  tensors = { attn_qkv = { "attn.qkv_proj", view = unsharded } },
}
