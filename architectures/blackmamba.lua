-- BlackMamba: layers of Mamba and layers of experts by turns, each token going to one expert.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local state_space, views = require "state_space", require "views"

local function expert_count(config)
  for _, kind in ipairs(config.mamba_moe_layers) do
    if tonumber(kind) then return tonumber(kind) end
  end
end

-- A GGUF marks the layers of Mamba by a width of 0.
local function ffn_widths(_, m)
  return m:each_layer(function(index)
    return m:layer(index):has "ffn_gate_inp" and m:layer(index).ffn_down_exps:size() or 0
  end)
end

local function stacked(name, view)
  local pattern = "mixer.local_experts.%d." .. name
  return {
    make = function(find, m) return views.stack(find, m.expert_count, pattern) end, view = view,
  }
end

local function routed(layer, x)
  local scores = sigmoid(layer.ffn_gate_inp(x, layer.expert_count))
  local choice = top_k(scores, 1)
  return mixture.run(layer, x, choice, gather(scores, choice))
end

return architecture {
  name = "blackmamba",
  classes = { "BlackMamba" },
  telltale = "mamba_moe_layers",
  extends = {
    decoder, mixture.family, state_space.family "mixer.", state_space.first_version,
    state_space.alone,
  },
  settings = {
    scan_width = setting.count("ssm.inner_size",
      function(config, m) return (config.expansion_factor or 2) * m.width end),
    taps = setting.count("ssm.conv_kernel", "conv_dimension", 4),
    expert_count = setting.count("expert_count", expert_count),
    ffn_width = setting.integer("feed_forward_length", ffn_widths),
    last_eps = setting.number("attention.layer_norm_epsilon", false),
  },
  defaults = { activation = "gelu", experts_used = 1, last_eps = 1e-5 },
  prefixes = { "decoder.", "model.decoder.", "embedding.", "model.embedding." },
  tensors = {
    output_norm = { "final_layernorm", biased = true },
    output = { "output_layer" },
    ffn_gate_inp = { "mixer.router", biased = true },
    ffn_gate_exps = stacked("linear_fc1", views.half(0)),
    ffn_up_exps = stacked("linear_fc1", views.half(1)),
    ffn_down_exps = stacked "linear_fc2",
  },
  skips = { "*._extra_state" },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local mix = layer.ffn_width > 0 and routed or state_space.mamba
      x = x + mix(layer, rms_norm(x, layer.attn_norm, m.eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.last_eps))
  end,
}
