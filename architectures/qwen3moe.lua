-- Qwen3-MoE: Qwen3 with a mixture of experts in place of the MLP, in some layers or all.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local rotary, windows = require "rotary", require "windows"
local self_attention = require "self_attention"

local function window_size(config)
  local size = config.sliding_window
  return config.use_sliding_window and (size == nil and 4096 or size)
end

return architecture {
  name = "qwen3moe",
  classes = { "Qwen3MoeForCausalLM", "Qwen3MoeModel" },
  extends = { decoder, rotary.full, mixture.family, windows.everywhere(window_size) },
  settings = {
    normalises_shares = setting.flag("myna.normalises_shares",
      function(config) return config.norm_topk_prob or false end, true),
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = x + self_attention.head_normed(layer, rms_norm(x, layer.attn_norm, m.eps))
      local feed_forward = layer:has "ffn_down" and blocks.gated_mlp or mixture.routed
      x = x + feed_forward(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
