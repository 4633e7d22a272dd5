-- Granite 4: GraniteMoE with Mamba-2 in most layers. Some models have only the shared expert.
local blocks, granitemoe = require "blocks", require "granitemoe"
local mixture, state_space, views = require "mixture", require "state_space", require "views"

local function mix(layer, x)
  if layer.kv_heads == 0 then return state_space.mamba2(layer, x) end
  local q, k, v = blocks.qkv(layer, x)
  if layer.uses_rope then q, k = rope(q, layer.rope), rope(k, layer.rope) end
  return layer.attn_output(blocks.attend(layer, q, k, v))
end

local function feed_forward(layer, x)
  if layer.expert_count == 0 then return blocks.gated_mlp(layer, x) end
  return mixture.routed(layer, x) + blocks.gated_mlp(layer, x, "_shexp")
end

return architecture {
  name = "granitehybrid",
  classes = { "GraniteMoeHybridForCausalLM" },
  extends = { granitemoe, state_space.family "mamba.", state_space.attending_with "attn_output" },
  settings = {
    uses_rope = setting.flag("rope.scaling.finetuned",
      function(config) return config.position_embedding_type == "rope" end, false),
    ffn_width = setting.count("feed_forward_length", function(config, m)
      return m.expert_count > 0 and config.intermediate_size or config.shared_intermediate_size
    end),
  },
  requires = { hidden_act = "silu" },
  tensors = {
    ffn_gate = { "shared_mlp.input_linear", view = views.half(0) },
    ffn_up = { "shared_mlp.input_linear", view = views.half(1) },
    ffn_down = "shared_mlp.output_linear",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) * m.embedding_scale
    for layer in m:layers() do
      x = x + mix(layer, rms_norm(x, layer.attn_norm, m.eps)) * m.branch_scale
      x = x + feed_forward(layer, rms_norm(x, layer.ffn_norm, m.eps)) * m.branch_scale
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps)) / m.logit_divisor
  end,
}
