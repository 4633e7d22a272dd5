-- FlexOlmo: OLMo 2 with a mixture of experts in place of the MLP.
local mixture, olmoe = require "mixture", require "olmoe"
local residual, self_attention = require "residual", require "self_attention"

return architecture {
  name = "flex_olmo",
  classes = { "FlexOlmoForCausalLM" },
  extends = { olmoe, residual.outer_norms },
  defaults = { eps = 1e-6, rope_base = 500000 },
  requires = { clip_qkv = false },

  forward = residual.post_norm(self_attention.jointly_normed, mixture.routed),
}
