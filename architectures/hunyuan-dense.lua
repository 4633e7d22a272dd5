-- Hunyuan: Llama that normalises each query and key head after turning it.
local blocks, decoder = require "blocks", require "decoder"
local residual, rotary = require "residual", require "rotary"

-- Its "dynamic" scaling with an alpha is only a larger base.
local function alpha(config)
  local stated = rotary.parameters(config)
  return (stated.rope_type or stated.type) == "dynamic" and (stated.alpha or 1)
end

local function rope_base(config, m)
  local base = rotary.parameters(config).rope_theta or config.rope_theta or 10000
  return base * (alpha(config) or 1) ^ (m.head_size / (m.head_size - 2))
end

local function attend(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  q = rms_norm(rope(q, layer.rope), layer.attn_q_norm, layer.eps)
  k = rms_norm(rope(k, layer.rope), layer.attn_k_norm, layer.eps)
  return layer.attn_output(blocks.attend(layer, q, k, v))
end

return architecture {
  name = "hunyuan-dense",
  classes = { "HunYuanDenseV1ForCausalLM" },
  extends = { decoder, rotary.full },
  settings = {
    rope_base = setting.number("rope.freq_base", rope_base, 10000),
    context_is_fixed =
      setting.flag("myna.context_is_fixed", function(config) return alpha(config) == 1 end, false),
    feed_forward = function() return blocks.gated_mlp end,
  },
  defaults = { eps = 1e-5 },
  requires = { use_qk_norm = true, use_cla = false, use_mla = false, use_rotary_pos_emb = true },
  ignores = { "num_experts" },
  tensors = { attn_q_norm = "self_attn.query_layernorm", attn_k_norm = "self_attn.key_layernorm" },

  forward = residual.pre_norm(attend, function(layer, x) return layer.feed_forward(layer, x) end),
}
