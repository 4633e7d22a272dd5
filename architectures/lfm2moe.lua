-- LFM2-MoE: LFM2 with experts, chosen by sigmoids, after the first few layers.
local lfm2, mixture = require "lfm2", require "mixture"

return architecture {
  name = "lfm2moe",
  classes = { "Lfm2MoeForCausalLM", "Lfm2MoEForCausalLM" },
  extends = { lfm2, mixture.scored },
  defaults = { scoring = 2, normalises_shares = true },
}
