-- Zamba: Mamba layers with a few heads, some of which first run one shared transformer block.
local blocks, decoder = require "blocks", require "decoder"
local shared_blocks, state_space = require "shared_blocks", require "state_space"
local views = require "views"

local block, mixers = "shared_transf.", { "mamba.", "mamba_decoder.mamba." }

local function transformer_block(layer, x)
  local weights = shared_blocks.weights(layer)
  x = rms_norm(x, weights "post_attention_norm", layer.eps)
  local function heads(name) return weights(name)(x, -1, layer.head_size) end
  x = weights "attn_output"(blocks.attend(layer, heads "attn_q", heads "attn_k", heads "attn_v"))
  x = rms_norm(x, weights "ffn_norm", layer.eps)
  return weights "ffn_down"(blocks.activate(layer, weights "ffn_gate"(x)) * weights "ffn_up"(x))
end

local function in_mixer(name, view)
  return { mixers[1] .. name, mixers[2] .. name, view = view }
end

local function values_then_gates(tensor, layer)
  return views.regroup_rows(tensor, 1, layer.scan_width, 2)
end

local function step_weights(find)
  local weight = find(table.unpack(in_mixer "dt_proj_weight"))
  return weight, weight and find(table.unpack(in_mixer "dt_proj_bias")):flatten()
end

return architecture {
  name = "zamba",
  classes = { "ZambaForCausalLM" },
  extends = {
    decoder, shared_blocks.family(block), state_space.family(mixers), state_space.first_version,
  },
  settings = { scan_groups = setting.count("ssm.group_count", "n_mamba_heads", 2) },
  requires = { hidden_mamba_act = "silu" },
  ignores = { "rope.dimension_count" },
  tensors = {
    ssm_in = in_mixer("in_proj", values_then_gates),
    ssm_x = in_mixer "x_proj_weight",
    ssm_dt = step_weights,
    ffn_gate = block .. "feed_forward.gate_proj",
    ffn_up = block .. "feed_forward.up_proj",
  },

  forward = shared_blocks.forward(transformer_block, state_space.mamba),
}
