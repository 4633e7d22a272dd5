-- Llama, with Mistral (whose attention may slide), Mixtral (whose MLP is a mixture of experts) and
-- the language model of LLaVA.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local mixture, rotary = require "mixture", require "rotary"
local views, windows = require "views", require "windows"

local function window_size(config, m)
  local size, kind = config.sliding_window, config.model_type
  if kind == "llama" then return nil end
  if size == nil and (kind == "mistral" or kind == "ministral") then size = 4096 end
  local sliding = size and windows.listed(config)
  return sliding and m:each_layer(function(index) return sliding[index + 1] and size or 0 end)
    or size
end

-- A model that also sees may hold any language model, and states only what differs from Llama 7B.
local function is_nested(config)
  if not config.text_config then return false end
  configs.expect(config.text_config, "model_type", "llama", "mistral", "ministral", "ministral3")
  return true
end

local function if_nested(value) return function(m) return m.is_nested and value or nil end end

return architecture {
  name = "llama",
  classes = {
    "LlamaForCausalLM", "MistralForCausalLM", "MixtralForCausalLM", "MinistralForCausalLM",
    "LlavaForConditionalGeneration", "LlavaNextForConditionalGeneration", "LlavaLlamaForCausalLM",
    "LlavaMistralForCausalLM", "LlamaModel", "MistralModel", "MixtralModel", "LLaMAForCausalLM",
    "LlaMAForCausalLM", "llamaForCausalLM", "LlamaForConditionalGeneration", "LLAMA", "LLaMA",
    "LLaMAModel", "InternLM3ForCausalLM", "LlamaForSequenceClassification",
  },
  look_alikes = {
    LlamaForCausalLMEagle3 = "it drafts from another model's states",
    LlamaBidirectionalModel = "its attention is not causal",
    LLaDAForCausalLM = "it is bidirectional, and generates by diffusion",
    LLaDAModelLM = "it is bidirectional, and generates by diffusion",
    BitLlamaForCausalLM = "it rounds its weights and activations as it runs",
    MobileLLMForCausalLM = "it may run each layer twice",
    PicoDecoderHF = "its settings, tensor names and RoPE pairs are its own",
  },
  extends = {
    decoder, rotary.full, views.paired_heads, mixture.family, windows.everywhere(window_size),
  },
  settings = { is_nested = setting.flag(false, is_nested, false) },
  defaults = {
    stored_layers = if_nested(32), width = if_nested(4096), heads = if_nested(32),
    context_length = if_nested(2048),
  },
  ignores = { "use_sliding_window" },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      local feed_forward = m.expert_count > 0 and mixture.routed or blocks.gated_mlp
      x = x + feed_forward(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
