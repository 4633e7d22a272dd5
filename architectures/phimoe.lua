-- Phi-3.5-MoE: Mixtral with LayerNorms, LongRoPE and SparseMixer's shares.
local decoder, mixture, residual = require "decoder", require "mixture", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

-- Each of the two best experts shares a softmax only with those that come close behind it.
local function routed(layer, x)
  assert(layer.experts_used == 2, "only a num_experts_per_tok of 2 is handled")
  local logits = layer.ffn_gate_inp(x, layer.expert_count)
  local choices = top_k(logits, 2)
  local chosen = gather(logits, choices):reshape(2, 1)
  local lead = chosen - logits
  local is_close = less_equal(lead / max(abs(logits), chosen), 2 * layer.jitter)
  local is_rival = less_equal(0, lead) * is_close
  local shares = 1 / where(is_rival, exp(-abs(lead)), 0):sum()
  return mixture.run(layer, x, choices, shares:flatten())
end

local function amplitude(config, m)
  local stated = rotary.parameters(config)
  assert(stated.short_mscale == stated.long_mscale,
    "config.json sets short_mscale and long_mscale apart, which is not handled")
  return m.rope_scaling == "longrope" and stated.long_mscale
end

return architecture {
  name = "phimoe",
  classes = { "PhimoeForCausalLM", "PhiMoEForCausalLM" },
  extends = { decoder, rotary.full, mixture.family },
  settings = {
    window = setting.integer("attention.sliding_window", "sliding_window", 0),
    jitter = setting.number("myna.jitter", "router_jitter_noise", 0.01),
    rope_amplitude = setting.number("rope.scaling.attn_factor", amplitude, 1),
  },
  defaults = { eps = 1e-5, rope_base = 1e6 },

  forward = residual.pre_norm(self_attention.plain, routed, layer_norm),
}
