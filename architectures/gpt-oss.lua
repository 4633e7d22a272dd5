-- gpt-oss: experts with biases and a clamped gate, attention sinks, and a window in every other
-- layer.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local residual, rotary, windows = require "residual", require "rotary", require "windows"
local self_attention = require "self_attention"

-- Plain experts are stored as [inputs, outputs], and those unpacked from MXFP4 the usual way.
local function stack(name, view)
  return {
    make = function(find)
      local unpacked = find(name .. ".weight")
      local plain = not unpacked and find(name)
      return unpacked or plain and plain:transpose() or nil, (find(name .. "_bias"))
    end,
    view = view,
  }
end

local function alternate_rows(first)
  return function(tensor) return tensor:slice(1, first, tensor:size(1) // 2, 2) end
end

local function attend(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  return layer.attn_output(self_attention.attend(layer, q, k, v, { sinks = layer.attn_sinks }))
end

local function routed(layer, x)
  local choices, shares = mixture.route(layer, x)
  return mixture.run(layer, x, choices, shares, function(gate, up)
    gate = min(gate, layer.gate_limit)
    return gate * sigmoid(gate * layer.gate_slope) * (blocks.clamp(up, layer.gate_limit) + 1)
  end)
end

return architecture {
  name = "gpt-oss",
  classes = { "GptOssForCausalLM", "GPTOSSForCausalLM" },
  extends = { decoder, rotary.full, windows.periodic(2), mixture.family },
  settings = {
    expert_width = setting.count("expert_feed_forward_length", "intermediate_size"),
    gate_limit = setting.number("myna.gate_limit", "swiglu_limit", 7),
    gate_slope = setting.number("myna.gate_slope", "swiglu_alpha", 1.702),
    yarn_rounds = setting.flag("myna.rope.yarn_rounds", function(config, m)
      return m.rope_scaling == "yarn" and rotary.parameters(config).truncate ~= false
    end, false),
  },
  defaults = { eps = 1e-5, head_size = 64, rope_base = 150000, sliding_window = 128 },
  tensors = {
    attn_sinks = "self_attn.sinks",
    ffn_norm = { "post_attention_layernorm", gguf = "post_attention_norm" },
    ffn_gate_inp = "mlp.router",
    ffn_gate_exps = stack("mlp.experts.gate_up_proj", alternate_rows(0)),
    ffn_up_exps = stack("mlp.experts.gate_up_proj", alternate_rows(1)),
    ffn_down_exps = stack "mlp.experts.down_proj",
  },

  forward = residual.pre_norm(attend, routed),
}
