-- Nemotron-H and Nemotron 3: each layer is one of Mamba-2, attention without positions, a plain
-- MLP, or plain experts, which may work on a narrower projection.
local blocks, decoder = require "blocks", require "decoder"
local mixture, state_space = require "mixture", require "state_space"

local function routed(layer, x)
  local choices, shares = mixture.choose(layer, x)
  local is_narrow = layer:has "ffn_latent_down"
  local y = experts(is_narrow and layer.ffn_latent_down(x) or x, {
    choices = choices, shares = shares, up = layer.ffn_up_exps, down = layer.ffn_down_exps,
    activation = function(up) return blocks.activate(layer, up) end,
  })
  local shared = layer.ffn_down_shexp(blocks.activate(layer, layer.ffn_up_shexp(x)))
  return (is_narrow and layer.ffn_latent_up(y) or y) + shared
end

local function mix(layer, x)
  if layer:has "ssm_out" then return state_space.mamba2(layer, x) end
  if layer.kv_heads > 0 then
    return layer.attn_output(blocks.attend(layer, blocks.qkv(layer, x)))
  end
  return (layer:has "ffn_gate_inp" and routed or blocks.mlp)(layer, x)
end

local function layer_count(config)
  return #(config.hybrid_override_pattern or config.layers_block_type or config.layer_types or {})
end

-- A GGUF marks the layers that are neither kind of MLP by a width of 0.
local function ffn_widths(config, m)
  return m:each_layer(function(index)
    return m:layer(index):has "ffn_gate_inp" and config.moe_intermediate_size
      or m:layer(index):has "ffn_down" and m:layer(index).ffn_down:size() or 0
  end)
end

local function has_experts(m)
  for index = 0, m.layer_count - 1 do
    if m:layer(index):has "ffn_gate_inp" then return true end
  end
end

return architecture {
  name = "nemotron_h",
  variants = { nemotron_h_moe = has_experts },
  classes = { "NemotronHForCausalLM" },
  extends = {
    decoder, mixture.scored, state_space.family "mixer.", state_space.attending_with "attn_output",
  },
  settings = {
    stored_layers = setting.count("block_count", layer_count),
    ffn_width = setting.integer("feed_forward_length", ffn_widths),
    head_size = setting.count("attention.key_length", { "head_dim", "attention_head_dim" }),
    scan_width = setting.count("ssm.inner_size",
      function(config, m) return m.scan_heads * (config.mamba_head_dim or 64) end),
    shared_width = setting.integer("expert_shared_feed_forward_length",
      "moe_shared_expert_intermediate_size", false),
    latent_width = setting.integer("moe_latent_size", "moe_latent_size", false),
    activation = setting.text("myna.activation", "mlp_hidden_act", "relu2"),
    eps = setting.number("attention.layer_norm_rms_epsilon", "layer_norm_epsilon", 1e-5),
  },
  requires = { mamba_hidden_act = "silu" },
  ignores = { "rope.*", "partial_rotary_factor", "attention.layer_norm_epsilon" },
  prefixes = { "backbone." },
  tensors = {
    output_norm = "norm_f", attn_norm = "norm", attn_output = "mixer.o_proj",
    attn_q = "mixer.q_proj", attn_k = "mixer.k_proj", attn_v = "mixer.v_proj",
    ffn_up = "mixer.up_proj", ffn_down = "mixer.down_proj", ffn_gate_inp = "mixer.gate",
    ffn_up_shexp = "mixer.shared_experts.up_proj", ffn_latent_down = "mixer.fc1_latent_proj",
    ffn_down_shexp = "mixer.shared_experts.down_proj", ffn_latent_up = "mixer.fc2_latent_proj",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do x = x + mix(layer, rms_norm(x, layer.attn_norm, m.eps)) end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
