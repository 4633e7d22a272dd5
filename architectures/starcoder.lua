-- StarCoder (GPTBigCode): GPT-2 with ordinary matrices, and usually one key head for all queries.
local gpt2, views = require "gpt2", require "views"

return architecture {
  name = "starcoder",
  classes = { "GPTBigCodeForCausalLM", "GPTBigCodeLMHeadModel", "GPTBigCodeModel" },
  extends = { gpt2 },
  settings = {
    kv_heads = setting.count("attention.head_count_kv",
      function(config, m) return config.multi_query == false and m.heads or 1 end),
    scales_by_depth = false,
  },
  tensors = {
    attn_qkv = { "attn.c_attn", view = views.qkv_by_kind },
    attn_output = "attn.c_proj",
    ffn_up = "mlp.c_fc",
    ffn_down = "mlp.c_proj",
  },
  skips = { "transformer.bias" },
}
