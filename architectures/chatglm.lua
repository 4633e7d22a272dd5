-- GLM-4 of 2024 and GLM-Edge: Llama with a fused MLP, and RoPE on the first half of each head.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

return architecture {
  name = "chatglm",
  classes = { "GlmForCausalLM", "ChatGlmForCausalLM" },
  extends = { decoder, rotary.partial },
  settings = { rope_pairs = "adjacent" },
  defaults = { eps = 1.5625e-7, rope_fraction = 0.5 },
  tensors = { ffn_up = "mlp.gate_up_proj" },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
