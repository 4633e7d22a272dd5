-- Cohere's mixtures: Command A with experts. The dense layers that lead have positions even where
-- they do not slide.
local blocks, cohere2, configs = require "blocks", require "cohere2", require "configs"
local mixture, rotary, windows = require "mixture", require "rotary", require "windows"
local self_attention = require "self_attention"

local softmax_scoring, sigmoid_scoring = 1, 2

local function scoring(config)
  configs.expect(config, "expert_selection_fn", "softmax", "sigmoid")
  return config.expert_selection_fn == "sigmoid" and sigmoid_scoring or softmax_scoring
end

local function slides(index, config)
  local past_dense = index + 1 - (config.first_k_dense_replace or 0)
  return past_dense > 0 and past_dense % (config.sliding_window_pattern or 4) ~= 0
end

local function feed_forward(layer, x)
  if not layer:has "ffn_gate_inp" then return blocks.gated_mlp(layer, x) end
  local choose = layer.scoring == softmax_scoring and mixture.route or mixture.choose
  local routed = mixture.run(layer, x, choose(layer, x))
  if not layer:has "ffn_down_shexp" then return routed end
  return (routed + blocks.gated_mlp(layer, x, "_shexp")) / 2
end

return architecture {
  name = "cohere2moe",
  classes = { "Cohere2MoeForCausalLM" },
  extends = { cohere2, windows.flagged(slides), mixture.scored },
  settings = {
    rms_eps = setting.number("attention.layer_norm_rms_epsilon", "rms_norm_eps", false),
    ffn_width = setting.count("feed_forward_length",
      { "prefix_dense_intermediate_size", "intermediate_size" }),
    expert_width = setting.count("expert_feed_forward_length", "intermediate_size"),
    shared_experts = setting.integer("expert_shared_count", "num_shared_experts", 0),
    dense_layers = setting.integer("leading_dense_block_count", configs.leading_dense_layers, 0),
    shared_width = setting.integer("expert_shared_feed_forward_length",
      configs.shared_width("intermediate_size", "num_shared_experts"), false),
    scoring = setting.integer("expert_gating_func", scoring, sigmoid_scoring),
    normalises_shares = setting.flag("expert_weights_norm", function(config, m)
      return m.scoring == softmax_scoring or config.norm_topk_prob ~= false
    end, false),
    rope = function(layer)
      return (layer.slides or not layer:has "ffn_gate_inp") and rotary.full.settings.rope(layer)
    end,
  },
  defaults = { head_size = 128 },
  requires = {
    prefix_dense_sliding_window_pattern = 1, shared_expert_combination_strategy = "average",
    use_qk_norm = false,
  },

  forward = function(m, tokens)
    local norm, eps = m.rms_eps and rms_norm or layer_norm, m.rms_eps or m.eps
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = norm(x, layer.attn_norm, eps)
      x = x + self_attention.plain(layer, normed) + feed_forward(layer, normed)
    end
    return blocks.head(m, norm(x, m.output_norm, eps)) * m.logit_scale
  end,
}
