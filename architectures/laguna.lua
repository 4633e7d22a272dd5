-- Laguna: experts chosen by a biased sigmoid, and a softplus gate on attention's result. Sliding
-- layers have their own number of heads and their own RoPE.
local configs, decoder, mixture = require "configs", require "decoder", require "mixture"
local residual, rotary = require "residual", require "rotary"
local self_attention = require "self_attention"
local sliding_rotary, windows = require "sliding_rotary", require "windows"

-- The gate has one value for each head, or for each of its elements.
local function attend(layer, x)
  local heads = self_attention.attend(layer, self_attention.head_normed_qkv(layer, x))
  local gate = softplus(layer.attn_gate(x, layer.heads, -1))
  return layer.attn_output((heads:reshape(layer.heads, -1) * gate):flatten())
end

local function sliding_rope_size(config, m)
  local share = rotary.parameters(config, "sliding_attention").partial_rotary_factor or 1
  return math.floor(m.head_size * share)
end

return architecture {
  name = "laguna",
  classes = { "LagunaForCausalLM" },
  extends = {
    decoder, rotary.partial, windows.flagged(function() return false end), sliding_rotary.own_base,
    mixture.scored,
  },
  settings = {
    heads = setting.count("attention.head_count",
      { "num_attention_heads_per_layer", "num_attention_heads" }),
    sliding_rope_size = setting.count("rope.dimension_count_swa", sliding_rope_size,
      function(m) return m.head_size end),
    dense_layers = setting.integer("leading_dense_block_count", configs.leading_dense_layers, 1),
    share_scale = setting.number("expert_weights_scale", "moe_routed_scaling_factor", 1),
  },
  defaults = {
    head_size = 128, normalises_shares = true,
    sliding_pattern = function(m) return m:each_layer(function(index) return index % 4 > 0 end) end,
  },
  requires = {
    moe_router_logit_softcapping = 0, moe_apply_router_weight_on_input = false,
    norm_topk_prob = true,
  },
  tensors = {
    attn_gate = "self_attn.g_proj",
    exp_probs_b = {
      bias = { "mlp.experts.e_score_correction_bias", "mlp.gate.e_score_correction_bias" },
    },
  },

  forward = residual.pre_norm(attend, mixture.dense_or_chosen),
}
