-- Gemma: Llama with a scaled embedding, GELU, and norms that multiply by 1 + weight.
local blocks, decoder, gemma_parts = require "blocks", require "decoder", require "gemma_parts"
local rotary, self_attention = require "rotary", require "self_attention"

-- The first configs say "gelu" and mean its tanh form.
local function activation(config) return config.hidden_act ~= "gelu" and config.hidden_act end

return architecture {
  name = "gemma",
  classes = { "GemmaForCausalLM", "GemmaModel" },
  extends = {
    decoder, rotary.full,
    gemma_parts.norms_plus_one {
      attn_norm = "input_layernorm", ffn_norm = "post_attention_layernorm", output_norm = "norm",
    },
  },
  settings = { activation = setting.text("myna.activation", activation, "gelu_pytorch_tanh") },
  defaults = { head_size = 256 },

  forward = function(m, tokens)
    local x = gemma_parts.embed(m, tokens)
    for layer in m:layers() do
      x = x + self_attention.plain(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
