-- DeepSeek V2, V3 and R1, Kimi K2 and GLM-4.7-Flash: latent attention, routed and shared experts.
local decoder, mixture, repeated = require "decoder", require "mixture", require "repeated_block"
local draft_head, latent_attention = require "draft_head", require "latent_attention"

local function expert_groups(config)
  return config.topk_method == "greedy" and 1 or config.n_group
end

-- V2 has the option, and its reference never normalises.
local function normalises_shares(config)
  return config.model_type ~= "deepseek_v2" and config.norm_topk_prob ~= false
end

local function block(layer, x)
  local q, cache = latent_attention.project(layer, rms_norm(x, layer.attn_norm, layer.eps))
  x = x + latent_attention.output(layer, latent_attention.attend(layer, q, cache))
  return x + mixture.dense_or_chosen(layer, rms_norm(x, layer.ffn_norm, layer.eps))
end

return architecture {
  name = "deepseek2",
  classes = {
    "DeepseekV2ForCausalLM", "DeepseekV3ForCausalLM", "Glm4MoeLiteForCausalLM",
    "KimiK25ForConditionalGeneration", "KimiVLForConditionalGeneration",
  },
  look_alikes = { DeepseekForCausalLM = "the first DeepSeek-MoE has ordinary attention" },
  extends = {
    decoder, latent_attention.family, mixture.scored, draft_head.family, repeated(block),
  },
  settings = {
    expert_groups = setting.integer("expert_group_count", expert_groups, 1),
    normalises_shares = setting.flag("expert_weights_norm", normalises_shares, false),
  },
}
