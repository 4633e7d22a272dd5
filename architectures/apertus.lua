-- Apertus: normed heads, and a plain MLP whose activation, xIELU, has learned coefficients.
local decoder, residual = require "decoder", require "residual"
local rotary, self_attention = require "rotary", require "self_attention"

-- A checkpoint stores each as a tensor, and llama.cpp's GGUF as a key.
local function coefficient(layer, name)
  name = "xielu_" .. name
  return layer:has(name) and layer[name]:expect(1):values()[1] or layer["stated_" .. name]
    or error(("the checkpoint lacks %s for layer %d"):format(name, layer.index))
end

local function softplus_of(number) return math.log(1 + math.exp(number)) end

local function xielu_mlp(layer, x)
  local beta = coefficient(layer, "beta")
  local above = softplus_of(coefficient(layer, "alpha_p"))
  local below = softplus_of(coefficient(layer, "alpha_n")) + beta
  x = layer.ffn_up(x)
  local curve = where(less(0, x), x * x * above,
    (exp(min(x, coefficient(layer, "eps"))) - 1 - x) * below)
  return layer.ffn_down(curve + x * beta)
end

local coefficients = { settings = {}, tensors = {} }
for _, name in ipairs { "alpha_p", "alpha_n", "beta", "eps" } do
  coefficients.settings["stated_xielu_" .. name] = setting.number("/xielu." .. name, false, false)
  coefficients.tensors["xielu_" .. name] =
    { "mlp.act_fn." .. name, view = function(tensor) return tensor:reshape(1) end }
end

return architecture {
  name = "apertus",
  classes = { "ApertusForCausalLM" },
  extends = { decoder, rotary.full, coefficients },
  defaults = { activation = "xielu", eps = 1e-5, rope_base = 12e6 },
  requires = { hidden_act = "xielu", qk_norm = true, post_norm = false },
  tensors = { attn_norm = "attention_layernorm", ffn_norm = "feedforward_layernorm" },

  forward = residual.pre_norm(self_attention.head_normed, xielu_mlp),
}
