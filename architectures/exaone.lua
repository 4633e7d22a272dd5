-- EXAONE 3: Llama under tensor names of its own.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

return architecture {
  name = "exaone",
  classes = { "ExaoneForCausalLM" },
  extends = { decoder, rotary.full },
  settings = {
    eps = setting.number({ "attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon" },
      "layer_norm_epsilon", 1e-5),
  },
  layer_prefix = "h.%d.",
  tensors = {
    output_norm = "ln_f",
    attn_norm = "ln_1",
    attn_q = "attn.attention.q_proj",
    attn_k = "attn.attention.k_proj",
    attn_v = "attn.attention.v_proj",
    attn_output = "attn.attention.out_proj",
    ffn_norm = "ln_2",
    ffn_gate = "mlp.c_fc_0",
    ffn_up = "mlp.c_fc_1",
    ffn_down = "mlp.c_proj",
  },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
