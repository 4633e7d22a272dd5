-- Arcee's Trinity: gated attention and DeepSeek-V3's experts, with a norm on both sides of each.
-- Three layers in four slide, and the fourth has no positions.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local mixture, residual, rotary = require "mixture", require "residual", require "rotary"
local self_attention, sliding_rotary = require "self_attention", require "sliding_rotary"
local windows = require "windows"

local function slides(index, config)
  return (index + 1) % (config.global_attn_every_n_layers or 4) ~= 0
end

return architecture {
  name = "afmoe",
  classes = { "AfmoeForCausalLM" },
  extends = {
    decoder, rotary.full, windows.flagged(slides), sliding_rotary.only_sliding, mixture.scored,
  },
  settings = {
    scales_embedding =
      setting.flag("myna.scales_embedding", configs.or_else("mup_enabled", false), true),
    share_scale = setting.number("expert_weights_scale", "route_scale", 1),
    shared_experts = setting.integer("expert_shared_count", "num_shared_experts", 0),
  },
  defaults = { eps = 1e-5, head_size = 128, normalises_shares = true, sliding_pattern = 4 },
  requires = { route_norm = true },
  tensors = {
    attn_gate = "self_attn.gate_proj",
    post_attention_norm = "post_attention_layernorm",
    ffn_norm = "pre_mlp_layernorm",
    post_ffw_norm = "post_mlp_layernorm",
    ffn_gate_inp = "mlp.router.gate",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    if m.scales_embedding then x = x * m.width ^ 0.5 end
    for layer in m:layers() do
      x = residual.sandwich(layer, x, self_attention.gated, mixture.dense_or_chosen)
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
