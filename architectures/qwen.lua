-- The first Qwen: Qwen2 under GPT-2's tensor names. Past its training length it would rescale
-- positions and queries, so the context ends there.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

return architecture {
  name = "qwen",
  classes = { "QWenLMHeadModel", "QWenForCausalLM", "QwenForCausalLM", "QwenLMHeadModel" },
  extends = { decoder, rotary.full },
  settings = {
    context_length = setting.count("context_length", { "seq_length", "max_position_embeddings" }),
    context_is_fixed = true,
    eps = setting.number({ "attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon" },
      "layer_norm_epsilon", 1e-6),
    gate_and_up_width = setting.count("feed_forward_length", "intermediate_size"),
    ffn_width = function(m) return m.gate_and_up_width // 2 end,
  },
  layer_prefix = "h.%d.",
  tensors = {
    output_norm = "ln_f",
    attn_norm = "ln_1",
    attn_qkv = "attn.c_attn",
    attn_output = "attn.c_proj",
    ffn_norm = "ln_2",
    ffn_gate = "mlp.w2",
    ffn_up = "mlp.w1",
    ffn_down = "mlp.c_proj",
  },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
