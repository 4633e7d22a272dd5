-- MPT: LayerNorm, a plain MLP and ALiBi.
local blocks, configs, mosaic = require "blocks", require "configs", require "mosaic"
local residual, self_attention = require "residual", require "self_attention"

local function attention_option(key) return configs.nested("attn_config", key) end

local function kv_heads(config, m)
  local options = config.attn_config or {}
  return options.attn_type == "multiquery_attention" and 1
    or options.attn_type == "grouped_query_attention" and options.kv_n_heads or m.heads
end

local function check_options(config)
  local options = config.attn_config or {}
  configs.expect(options, "alibi", true)
  for _, key in ipairs { "prefix_lm", "qk_ln", "qk_gn", "rope" } do
    configs.expect(options, key, false)
  end
  configs.expect(options, "sliding_window_size", -1)
  configs.expect(config, "norm_type", "low_precision_layernorm", "layernorm")
  configs.expect(config.ffn_config or {}, "ffn_type", "mptmlp")
  configs.expect(config.ffn_config or {}, "ffn_act_fn", false)
end

local function attend(layer, x)
  assert(layer.alibi_reach > 0, "an MPT without ALiBi is not handled")
  local q, k, v = self_attention.clamped(layer, blocks.qkv(layer, x))
  local slopes = blocks.alibi_slopes(layer.heads, layer.alibi_reach)
  return layer.attn_output(blocks.attend(layer, q, k, v, { slopes = slopes }))
end

return architecture {
  name = "mpt",
  classes = { "MptForCausalLM", "MPTForCausalLM" },
  extends = { mosaic },
  settings = {
    ffn_width = setting.count("feed_forward_length",
      function(config, m) return (config.expansion_ratio or 4) * m.width end),
    kv_heads = setting.count("attention.head_count_kv", kv_heads, function(m) return m.heads end),
    attention_scale = setting.number("myna.attention_scale", attention_option "softmax_scale",
      function(m) return m.head_size ^ -0.5 end),
    -- As MosaicML's own code does. transformers always takes 8.
    alibi_reach = setting.number("attention.max_alibi_bias", attention_option "alibi_bias_max"),
    options_are_handled = configs.check(check_options),
  },
  defaults = { activation = "gelu", alibi_reach = 8 },
  tensors = {
    attn_norm = "norm_1",
    attn_qkv = "attn.Wqkv",
    attn_output = "attn.out_proj",
    ffn_norm = "norm_2",
    ffn_up = "ffn.up_proj",
    ffn_down = "ffn.down_proj",
  },

  forward = residual.pre_norm(attend, blocks.mlp, layer_norm),
}
