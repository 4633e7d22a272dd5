-- @NAME@: a Llama-style decoder. Say here how the model differs from one.
local blocks, decoder, rotary = require "blocks", require "decoder", require "rotary"

return architecture {
  name = "@NAME@",
  classes = { "@CLASS@" },
  -- Llama's settings and tensor names, and every kind of RoPE scaling.
  extends = { decoder, rotary.full },
  settings = {
    -- GGUF key, key in config.json, default:
    -- logit_scale = setting.number("logit_scale", "logit_scale", 1),
  },
  tensors = {
    -- attn_output = "self_attn.out_proj",  -- GGUF name = name in the checkpoint
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = x + blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
