-- BitNet b1.58: Llama with a further norm before the last matrix of each branch. The weights must
-- already be ternary, and the activations are not rounded.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local residual, rotary = require "residual", require "rotary"
local self_attention = require "self_attention"

local function attend(layer, x)
  local heads = self_attention.attend(layer, blocks.qkv(layer, x))
  return layer.attn_output(rms_norm(heads, layer.attn_sub_norm, layer.eps))
end

local function feed_forward(layer, x)
  local hidden = blocks.activate(layer, layer.ffn_gate(x)) * layer.ffn_up(x)
  return layer.ffn_down(rms_norm(hidden, layer.ffn_sub_norm, layer.eps))
end

return architecture {
  name = "bitnet",
  classes = { "BitNetForCausalLM" },
  look_alikes = { BitnetForCausalLM = "it rounds its weights as it runs; its GGUF does load" },
  extends = { decoder, rotary.full },
  settings = {
    -- llama.cpp's files are of the earlier BitNet, which has SiLU.
    activation = setting.text("myna.activation", configs.or_else("hidden_act", "relu2"), "silu"),
    weights_are_final = configs.check(function(config)
      configs.expect(config.quantization_config or {}, "quantization_mode", "offline")
      configs.expect(config.quantization_config or {}, "use_rms_norm", false)
    end),
  },
  defaults = { eps = 1e-5 },
  tensors = { attn_sub_norm = "self_attn.attn_sub_norm", ffn_sub_norm = "mlp.ffn_sub_norm" },

  forward = residual.pre_norm(attend, feed_forward),
}
