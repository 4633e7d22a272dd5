-- Llama, with Mistral (whose attention may slide) and Mixtral (whose MLP is a mixture of experts).
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local rotary, views, windows = require "rotary", require "views", require "windows"

local function window_size(config)
  local size = config.sliding_window
  if config.model_type == "llama" then return nil end
  return size == nil and config.model_type == "mistral" and 4096 or size
end

return architecture {
  name = "llama",
  classes = {
    "LlamaForCausalLM", "MistralForCausalLM", "MixtralForCausalLM", "LLaMAForCausalLM",
    "LlaMAForCausalLM", "llamaForCausalLM", "LlamaModel", "MistralModel", "MixtralModel",
  },
  extends = { decoder, rotary.full, mixture.family, windows.everywhere(window_size) },
  settings = { rope_pairs = "adjacent" },
  tensors = {
    attn_q = { "self_attn.q_proj", view = views.adjacent_pairs },
    attn_k = { "self_attn.k_proj", view = views.adjacent_pairs },
    attn_qkv = false,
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
