-- DBRX: Mixtral with LayerNorms and clamped projections.
local configs, mixture, mosaic = require "configs", require "mixture", require "mosaic"
local residual, rotary = require "residual", require "rotary"
local self_attention, views = require "self_attention", require "views"

local function ffn_option(key) return configs.nested("ffn_config", key) end

local function rope_base(config)
  local usual = rotary.parameters(config).rope_theta
  return (config.attn_config or {}).rope_theta or usual
end

-- The experts' rows follow one another in a single matrix.
local function stack(tensor, layer) return tensor:reshape(layer.expert_count, -1, layer.width) end

return architecture {
  name = "dbrx",
  classes = { "DbrxForCausalLM" },
  extends = { mosaic, rotary.full, mixture.family },
  settings = {
    kv_heads =
      setting.count("attention.head_count_kv", configs.nested("attn_config", "kv_n_heads")),
    rope_base = setting.number("rope.freq_base", rope_base, 10000),
    ffn_width = setting.count("feed_forward_length", ffn_option "ffn_hidden_size"),
    expert_count = setting.count("expert_count", ffn_option "moe_num_experts"),
    experts_used = setting.count("expert_used_count", ffn_option "moe_top_k"),
    options_are_handled = configs.check(function(config)
      configs.expect(config.ffn_config or {}, "moe_normalize_expert_weights", 1)
      configs.expect(ffn_option "ffn_act_fn"(config) or {}, "name", "silu")
    end),
  },
  tensors = {
    attn_norm = "norm_attn_norm.norm_1",
    attn_qkv = "norm_attn_norm.attn.Wqkv",
    attn_output = "norm_attn_norm.attn.out_proj",
    ffn_norm = { "norm_attn_norm.norm_2", gguf = "attn_output_norm" },
    ffn_gate_inp = "ffn.router.layer",
    ffn_gate_exps = { "ffn.experts.mlp.w1", view = stack },
    ffn_up_exps = { "ffn.experts.mlp.v1", view = stack },
    ffn_down_exps = {
      "ffn.experts.mlp.w2",
      view = function(tensor, layer) return views.transposed(stack(tensor, layer)) end,
    },
  },

  forward = residual.pre_norm(self_attention.plain_clamped, mixture.routed, layer_norm),
}
