-- Gemma 4: Gemma 3 with wider heads in its full layers. The small models share caches and give each
-- layer an input of its own; another runs experts beside its MLP.
local blocks, configs, mixture = require "blocks", require "configs", require "mixture"
local gemma4_heads, gemma_parts = require "gemma4_heads", require "gemma_parts"
local gemma_sharing = require "gemma_sharing"

local function mlp_widths(config, m)
  if not config.use_double_wide_mlp then return config.intermediate_size end
  return m:each_layer(function(index)
    return config.intermediate_size * (index < m.layer_count - m.shared_layers and 1 or 2)
  end)
end

local function routed(layer, x)
  local choices, shares =
    mixture.route(layer, rms_norm(x, layer.router_scale, layer.eps) * layer.width ^ -0.5)
  return mixture.run(layer, rms_norm(x, layer.pre_ffw_norm_2, layer.eps), choices,
    shares * gather(layer.expert_scales, choices))
end

local function feed_forward(layer, x)
  local dense = blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, layer.eps))
  if not layer:has "ffn_gate_inp" then return dense end
  return rms_norm(dense, layer.post_ffw_norm_1, layer.eps)
    + rms_norm(routed(layer, x), layer.post_ffw_norm_2, layer.eps)
end

return architecture {
  name = "gemma4",
  classes = {
    "Gemma4ForCausalLM", "Gemma4ForConditionalGeneration", "Gemma4UnifiedForCausalLM",
    "Gemma4UnifiedForConditionalGeneration",
  },
  look_alikes = {
    Gemma4AssistantForCausalLM = "it drafts from another model's states and caches",
    Gemma4UnifiedAssistantForCausalLM = "it drafts from another model's states and caches",
    DiffusionGemmaForBlockDiffusion = "it refines blocks of tokens by diffusion",
  },
  extends = { gemma_sharing.family, gemma4_heads, mixture.family },
  settings = {
    ffn_width = setting.count("feed_forward_length", mlp_widths),
    experts_used = setting.integer("expert_used_count", "top_k_experts", 0),
    text_is_causal = configs.check(function(config)
      configs.expect(config, "use_bidirectional_attention", false, "vision")
    end),
  },
  defaults = { layer_input_width = 0, shared_layers = 0 },
  tensors = {
    layer_output_scale = "layer_scalar",
    ffn_gate_inp = "router.proj",
    router_scale = { "router.scale", gguf = "ffn_gate_inp.scale", bare = true },
    expert_scales = { "router.per_expert_scale", gguf = "ffn_down_exps.scale", bare = true },
    ffn_gate_up_exps = "experts.gate_up_proj",
    ffn_down_exps = "experts.down_proj",
    pre_ffw_norm_2 = "pre_feedforward_layernorm_2",
    post_ffw_norm_1 = "post_feedforward_layernorm_1",
    post_ffw_norm_2 = "post_feedforward_layernorm_2",
  },
  skips = { "*vision_embedder.*" },

  forward = function(m, tokens)
    local x = gemma_parts.embed(m, tokens)
    local inputs = m.layer_input_width > 0 and gemma_sharing.layer_inputs(m, tokens, x)
    for layer in m:layers() do
      local attended = gemma_sharing.attend(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + rms_norm(attended, layer.post_attention_norm, m.eps)
      x = x + rms_norm(feed_forward(layer, x), layer.post_ffw_norm, m.eps)
      if inputs then x = x + gemma_sharing.from_layer_input(layer, x, inputs) end
      x = x * layer.layer_output_scale
    end
    return gemma_parts.head(m, x)
  end,
}
