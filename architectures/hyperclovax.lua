-- HyperCLOVA X: Granite's fixed scales, usually with a norm after each branch too.
local blocks, decoder = require "blocks", require "decoder"
local rotary, self_attention = require "rotary", require "self_attention"

local function scaled(layer, branch, norm_name)
  if layer.has_post_norms then branch = rms_norm(branch, layer[norm_name], layer.eps) end
  return branch * layer.branch_scale
end

return architecture {
  name = "hyperclovax",
  classes = { "HyperCLOVAXForCausalLM" },
  extends = { decoder, rotary.full },
  settings = {
    embedding_scale = setting.number("embedding_scale", "embedding_multiplier", 1),
    attention_scale = setting.number("attention.scale", "attention_multiplier",
      function(m) return m.head_size ^ -0.5 end),
    branch_scale = setting.number("residual_scale", "residual_multiplier", 1),
    logit_scale = setting.number("logit_scale", "logits_scaling", 1),
    has_post_norms = setting.flag("myna.has_post_norms", "use_post_norm", true),
  },
  tensors = { post_attention_norm = "post_norm1", post_ffw_norm = "post_norm2" },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) * m.embedding_scale
    for layer in m:layers() do
      local attended = self_attention.plain(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + scaled(layer, attended, "post_attention_norm")
      local fed = blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
      x = x + scaled(layer, fed, "post_ffw_norm")
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps)) * m.logit_scale
  end,
}
