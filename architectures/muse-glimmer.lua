-- Muse Glimmer: gated attention with normed heads, and a norm on both sides of each branch. Three
-- layers in four slide, and the fourth has no positions.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local gemma_parts, rotary, views = require "gemma_parts", require "rotary", require "views"
local self_attention, sliding_rotary = require "self_attention", require "sliding_rotary"
local windows = require "windows"

local function slides(index, _, m) return (m.layer_count - 1 - index) % 4 ~= 0 end

local function check_positions(config, m)
  for index, base in ipairs(config.layer_rope_theta or {}) do
    assert((base and base ~= 0) == m:layer(index - 1).slides,
      "config.json: a layer_rope_theta that does not follow layer_types is not handled")
  end
end

return architecture {
  name = "muse-glimmer",
  classes = { "MuseGlimmerForConditionalGeneration" },
  extends = {
    decoder, rotary.full, views.paired_heads, windows.flagged(slides), sliding_rotary.only_sliding,
    gemma_parts.sandwich_plus_one,
  },
  settings = {
    activation = setting.text("myna.activation", "hidden_activation", "silu"),
    post_eps = setting.number("myna.post_eps", "post_norm_eps", 1e-8),
    logit_scale = setting.number("logit_scale", "output_multiplier"),
    logit_cap = setting.number("final_logit_softcapping", "final_logit_softcapping"),
    positions_follow_windows = configs.check(check_positions),
  },
  defaults = { eps = 1e-5, head_size = 128, sliding_window = 2048 },
  tensors = {
    output_norm = "norm",
    attn_gate = "self_attn.gate_proj",
    -- The checkpoint's norms of heads have no weights, and a GGUF keeps the queries' scale there.
    attn_q_norm = function(_, layer, config)
      return blocks.filled(layer.head_size, config.qk_scale_factor or 3.87)
    end,
    attn_k_norm = function(_, layer) return blocks.filled(layer.head_size, 1) end,
  },
  skips = { "model.vision_*" },

  forward = function(m, tokens)
    local x = rms_norm(embed(m.token_embd, tokens), nil, m.eps)
    for layer in m:layers() do
      local attended = self_attention.gated(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + rms_norm(attended, layer.post_attention_norm, m.post_eps)
      local fed = blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
      x = x + rms_norm(fed, layer.post_ffw_norm, m.post_eps)
    end
    local logits = blocks.head(m, rms_norm(x, m.output_norm, m.eps))
    return blocks.soft_cap(logits * m.logit_scale, m.logit_cap)
  end,
}
