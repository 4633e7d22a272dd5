-- Nemotron-4 and Minitron: LayerNorms that multiply by 1 + weight, partial RoPE and a squared ReLU.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

local function norm(name)
  return function(find)
    local weight, bias = find(name)
    return weight and weight + 1, bias
  end
end

return architecture {
  name = "nemotron",
  classes = { "NemotronForCausalLM" },
  extends = { decoder, rotary.partial },
  settings = { eps = setting.number("attention.layer_norm_epsilon", "norm_eps", 1e-5) },
  defaults = { activation = "relu2", rope_fraction = 0.5 },
  ignores = { "attention.layer_norm_rms_epsilon" },
  tensors = {
    attn_norm = norm "input_layernorm",
    ffn_norm = norm "post_attention_layernorm",
    output_norm = norm "norm",
  },

  forward = residual.pre_norm(self_attention.plain, blocks.mlp, layer_norm),
}
