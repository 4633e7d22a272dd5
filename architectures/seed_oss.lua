-- Seed-OSS: Qwen2's computation, without a window.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

return architecture {
  name = "seed_oss",
  classes = { "SeedOssForCausalLM" },
  extends = { decoder, rotary.full },
  defaults = { head_size = 128 },
  tensors = { ffn_norm = { "post_attention_layernorm", gguf = "post_attention_norm" } },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
