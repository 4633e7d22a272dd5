-- Qwen3: a Llama-style decoder that normalises each query and key head.
local blocks, decoder = require "blocks", require "decoder"
local rotary, windows = require "rotary", require "windows"

return architecture {
  name = "qwen3",
  classes = { "Qwen3ForCausalLM", "Qwen3Model", "Qwen3ForSequenceClassification" },
  look_alikes = {
    SDARForCausalLM = "it generates blocks of tokens by diffusion",
    DFlashDraftModel = "it drafts from another model's states",
  },
  extends = { decoder, rotary.full, windows.upper_layers },
  defaults = { head_size = 128 },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, m.eps))
      q = rope(rms_norm(q, layer.attn_q_norm, m.eps), m.rope)
      k = rope(rms_norm(k, layer.attn_k_norm, m.eps), m.rope)
      x = x + layer.attn_output(blocks.attend(layer, q, k, v))
      x = x + blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
