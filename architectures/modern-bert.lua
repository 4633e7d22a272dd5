-- ModernBERT: an encoder with rotary positions, gated MLPs, and a window in two layers of three.
local blocks, decoder, rotary = require "blocks", require "decoder", require "rotary"

local function global_period(config, m)
  if not config.layer_types then return config.global_attn_every_n_layers end
  local period = 1
  while config.layer_types[period + 1] == "sliding_attention" do period = period + 1 end
  for index = 0, m.layer_count - 1 do
    assert((config.layer_types[index + 1] == "full_attention") == (index % period == 0),
      "layer_types must start with full attention, and repeat")
  end
  return period
end

local function base(layer_type, older_key)
  return function(config)
    return rotary.parameters(config, layer_type).rope_theta or config[older_key]
  end
end

local function attend(layer, x)
  local m = layer.model
  local is_local = m.local_span > 0 and layer.index % m.global_period ~= 0
  local angles = is_local and rotary.unscaled(m, m.local_base) or m.rope
  local q, k, v = blocks.qkv(layer, x)
  -- A text is read in one step, so the layers can use one cache in turn.
  local cache = m:cache { exact = true }:append(rope(k, angles), v)
  local window = is_local and m.local_span // 2 + 1 or 0
  return attention(rope(q, angles), cache, { bidirectional = true, window = window })
end

return architecture {
  name = "modern-bert",
  classes = { "ModernBertModel", "ModernBertForMaskedLM" },
  extends = { decoder, rotary.full },
  is_encoder = true,
  settings = {
    eps = setting.number("attention.layer_norm_epsilon", { "norm_eps", "layer_norm_eps" }, 1e-5),
    activation = setting.text("hidden_activation", "hidden_activation", "gelu"),
    is_causal = setting.flag("attention.causal", function() return false end, false),
    local_span = setting.integer("attention.sliding_window", "local_attention", 0),
    global_period = setting.count("attention.sliding_window_pattern", global_period, 3),
    rope_base = setting.number("rope.freq_base", base("full_attention", "global_rope_theta"),
      160000),
    local_base = setting.number("rope.freq_base_swa", base("sliding_attention", "local_rope_theta"),
      10000),
  },
  ignores = { "sliding_window", "attention.layer_norm_rms_epsilon" },
  tensors = {
    token_embd = "embeddings.tok_embeddings",
    token_embd_norm = "embeddings.norm",
    attn_norm = "attn_norm",
    attn_qkv = "attn.Wqkv",
    attn_output = "attn.Wo",
    ffn_norm = "mlp_norm",
    ffn_up = "mlp.Wi",
    ffn_down = "mlp.Wo",
    output_norm = "final_norm",
  },
  skips = { "head.*", "decoder.*", "cls.weight", "cls.norm.*" },

  forward = function(m, tokens)
    assert(not m.is_causal, "attention.causal is set, and ModernBERT reads both ways")
    local x = layer_norm(embed(m.token_embd, tokens), m.token_embd_norm, m.eps)
    for layer in m:layers() do
      local normed = layer.index == 0 and x or layer_norm(x, layer.attn_norm, m.eps)
      x = x + layer.attn_output(attend(layer, normed))
      x = x + blocks.gated_mlp(layer, layer_norm(x, layer.ffn_norm, m.eps))
    end
    return layer_norm(x, m.output_norm, m.eps)
  end,
}
