-- The decoder of BART or of its kin without an encoder, and XGLM and BioGPT, which never had one.
local fairseq = require "fairseq"

return architecture {
  name = "bart-causal",
  classes = {
    "BartForCausalLM", "MBartForCausalLM", "MarianForCausalLM", "BlenderbotForCausalLM",
    "PegasusForCausalLM", "WhisperForCausalLM", "XGLMForCausalLM", "BioGptForCausalLM",
  },
  extends = { fairseq.family },
  skips = { "*.encoder_attn*" },

  forward = fairseq.decoder(),
}
