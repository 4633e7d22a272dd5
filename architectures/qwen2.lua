-- Qwen2 and Qwen2.5: a Llama-style decoder whose queries, keys and values have biases.
local blocks, decoder = require "blocks", require "decoder"
local rotary, windows = require "rotary", require "windows"

return architecture {
  name = "qwen2",
  classes = {
    "Qwen2ForCausalLM", "Qwen2Model", "Qwen2ForSequenceClassification", "LlavaQwen2ForCausalLM",
    "LlavaQwenForCausalLM",
  },
  look_alikes = {
    CambrianQwenForCausalLM = "it has further modules between its layers",
    DreamModel = "it is bidirectional, and generates by diffusion",
  },
  extends = { decoder, rotary.full, windows.upper_layers },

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
