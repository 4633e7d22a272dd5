-- GLM-4-0414 and GLM-Z1: the earlier GLM-4 with a norm on both sides of each branch.
local blocks, chatglm = require "blocks", require "chatglm"
local residual, self_attention = require "residual", require "self_attention"

return architecture {
  name = "glm4",
  classes = { "Glm4ForCausalLM" },
  extends = { chatglm },
  settings = {
    -- The GGUF of a model that also sees has its rows reordered.
    rope_sections = setting.list("rope.dimension_sections", false, false),
    rope_pairs = function(layer) return layer.rope_sections and "halves" or "adjacent" end,
  },
  tensors = {
    post_attention_norm = "post_self_attn_layernorm",
    post_ffw_norm = "post_mlp_layernorm",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = residual.sandwich(layer, x, self_attention.plain, blocks.gated_mlp)
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
