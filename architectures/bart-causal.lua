-- The decoder of BART or of its kin without an encoder, and XGLM and BioGPT, which never had one.
local fairseq = require "fairseq"

return architecture {
  name = "bart-causal",
  classes = {
    "BartForCausalLM", "MBartForCausalLM", "MarianForCausalLM", "BlenderbotForCausalLM",
    "PegasusForCausalLM", "WhisperForCausalLM", "XGLMForCausalLM", "BioGptForCausalLM",
  },
  extends = { fairseq.family },
  -- With no source to attend to, those parts go unused.
  ignores = { "add_cross_attention" },
  skips = { "*.encoder_attn*" },

  forward = fairseq.decoder(),
}
