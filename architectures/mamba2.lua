-- Mamba-2: a selective scan with wide heads in every layer, and no attention.
local blocks, decoder, state_space = require "blocks", require "decoder", require "state_space"

return architecture {
  name = "mamba2",
  classes = { "Mamba2ForCausalLM", "Mamba2Model" },
  extends = { decoder, state_space.family "mixer.", state_space.alone },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = x + state_space.mamba2(layer, rms_norm(x, layer.attn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
