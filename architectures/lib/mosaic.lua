-- The family of MosaicML's decoders, MPT and DBRX, which group their options in attn_config.
local configs, decoder = require "configs", require "decoder"

---@type Family
return {
  extends = { decoder },
  settings = {
    stored_layers = setting.count("block_count", "n_layers"),
    context_length = setting.count("context_length", "max_seq_len"),
    width = setting.count("embedding_length", "d_model"),
    heads = setting.count("attention.head_count", "n_heads"),
    eps = setting.number("attention.layer_norm_epsilon", "layer_norm_epsilon"),
    qkv_limit = setting.number("attention.clamp_kqv", configs.nested("attn_config", "clip_qkv"), 0),
  },
  defaults = { eps = 1e-5 },
  layer_prefix = "blocks.%d.",
  tensors = { output_norm = "norm_f" },
}
