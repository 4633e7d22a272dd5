-- The family of decoders with LayerNorm and a plain MLP, under GPT-2's tensor names.
local decoder = require "decoder"

---@type Family
return {
  extends = { decoder },
  settings = {
    eps = setting.number("attention.layer_norm_epsilon",
      { "layer_norm_epsilon", "layer_norm_eps", "norm_epsilon", "norm_eps" }, 1e-5),
    ffn_width = setting.count("feed_forward_length",
      { "n_inner", "intermediate_size", "ffn_dim", "ffn_hidden_size" }),
  },
  defaults = { activation = "gelu_new", ffn_width = function(m) return 4 * m.width end },
  layer_prefix = { "h.%d.", "layers.%d." },
  tensors = {
    position_embd = "wpe",
    output_norm = { "ln_f", "final_layer_norm", "final_layernorm", "norm", biased = true },
    attn_norm = { "ln_1", "input_layernorm", biased = true },
    ffn_norm = { "ln_2", "post_attention_layernorm", biased = true },
    ffn_up = { "mlp.c_fc", "mlp.fc_in", "mlp.dense_h_to_4h", "mlp.fc1" },
    ffn_down = { "mlp.c_proj", "mlp.fc_out", "mlp.dense_4h_to_h", "mlp.fc2" },
  },
  -- Causal masks, which older checkpoints hold.
  skips = { "*.attn.bias", "*.attention.bias" },
}
