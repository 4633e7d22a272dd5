-- Falcon-H1: attention and Mamba-2 side by side in every layer.
local blocks, decoder = require "blocks", require "decoder"
local rotary, state_space = require "rotary", require "state_space"

-- A GGUF has the config's multipliers folded into the weights.
local function scaled(name, factor_of)
  return function(find, _, config)
    local weight, bias = find(table.unpack(type(name) == "table" and name or { name }))
    local factor = factor_of(config) or 1
    assert(not bias, "biases are not handled")
    return factor == 1 and weight or weight and weight * factor
  end
end

local function by(key, other_key)
  return function(config) return (config[key] or 1) * (other_key and config[other_key] or 1) end
end

local function by_mlp(part)
  return function(config) return (config.mlp_multipliers or {})[part] end
end

local function scan_input(find, layer, config)
  local weight, states = find "mamba.in_proj", layer.scan_groups * layer.scan_state
  local parts, first = {}, 0
  for part, rows in ipairs { layer.scan_width, layer.scan_width, states, states,
    layer.scan_heads } do
    local factor = (config.ssm_in_multiplier or 1) * ((config.ssm_multipliers or {})[part] or 1)
    parts[part], first = weight:slice(0, first, rows) * factor, first + rows
  end
  return concat(parts, 0)
end

return architecture {
  name = "falcon-h1",
  classes = { "FalconH1ForCausalLM" },
  extends = { decoder, rotary.full, state_space.family "mamba." },
  settings = {
    scan_width = setting.count("ssm.inner_size", function(config, m)
      return config.mamba_d_ssm or (config.mamba_expand or 2) * m.width
    end),
    norms_before_gate = setting.flag("myna.norms_before_gate", "mamba_norm_before_gate", false),
  },
  defaults = { eps = 1e-5 },
  requires = { hidden_act = "silu", mamba_proj_bias = false },
  tensors = {
    token_embd = scaled("embed_tokens", by "embedding_multiplier"),
    output = scaled({ "lm_head", "embed_tokens" }, by "lm_head_multiplier"),
    output_norm = "final_layernorm",
    attn_q = scaled("self_attn.q_proj", by "attention_in_multiplier"),
    attn_k = scaled("self_attn.k_proj", by("attention_in_multiplier", "key_multiplier")),
    attn_v = scaled("self_attn.v_proj", by "attention_in_multiplier"),
    attn_output = scaled("self_attn.o_proj", by "attention_out_multiplier"),
    ssm_in = scan_input,
    ssm_out = scaled("mamba.out_proj", by "ssm_out_multiplier"),
    ffn_norm = { "pre_ff_layernorm", bare = true },
    ffn_gate = scaled("feed_forward.gate_proj", by_mlp(1)),
    ffn_up = "feed_forward.up_proj",
    ffn_down = scaled("feed_forward.down_proj", by_mlp(2)),
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = rms_norm(x, layer.attn_norm, m.eps)
      local q, k, v = blocks.qkv(layer, normed)
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = x + state_space.mamba2(layer, normed)
      x = x + blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
