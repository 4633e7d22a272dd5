-- Phi-3 and Phi-4: Qwen2's computation, with fused matrices, partial RoPE and LongRoPE.
local qwen2, rotary = require "qwen2", require "rotary"

return architecture {
  name = "phi3",
  classes = { "Phi3ForCausalLM", "Phi3Model", "Phi3VForCausalLM" },
  look_alikes = { Phi3SmallForCausalLM = "it has block-sparse attention and scales of its own" },
  extends = { qwen2, rotary.partial },
  settings = { window = setting.integer("attention.sliding_window", "sliding_window", 0) },
  defaults = { eps = 1e-5, rope_original_context = 4096 },
  tensors = { ffn_up = "mlp.gate_up_proj" },
  skips = { "model.vision_embed_tokens.*" },
}
