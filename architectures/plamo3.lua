-- PLaMo-3: each branch is normalised before and after, and most layers see only a window.
local blocks, decoder = require "blocks", require "decoder"
local rotary, windows = require "rotary", require "windows"

local function norm(name, offset, is_bare)
  return { name, view = function(weight) return weight + offset end, bare = is_bare }
end

local function is_stretched(config) return (config.rope_scaling_factor or 1) > 1 end

-- The first configs, which say nothing of scaling, do not count the token itself.
local function window_size(config)
  local size = config.window_size or config.sliding_window
  return size and (config.rope_scaling_factor and size or size + 1)
end

return architecture {
  name = "plamo3",
  classes = { "Plamo3ForCausalLM", "PLaMo3ForCausalLM" },
  extends = { decoder, rotary.full, windows.periodic(8) },
  settings = {
    sliding_window = setting.integer("attention.sliding_window", window_size, 0),
    local_rope_base = setting.number("rope.freq_base_swa", "rope_local_theta", 10000),
    rope_scaling = setting.text("rope.scaling.type",
      function(config) return is_stretched(config) and "yarn" end, "none"),
    rope_factor = setting.number("rope.scaling.factor", "rope_scaling_factor", 1),
    rope_original_context = setting.count("rope.scaling.original_context_length",
      "initial_context_length", function(m) return m.context_length end),
    scales_embedding = setting.flag("myna.scales_embedding", "scale_embedding", false),
  },
  defaults = { yarn_rounds = false },
  ignores = { "sliding_window" },
  layer_prefix = "layers.layers.%d.",
  tensors = {
    output_norm = norm("norm", 1),
    attn_norm = norm("pre_mixer_norm", 1),
    attn_qkv = "mixer.qkv_proj",
    attn_q_norm = norm("mixer.q_norm", 1),
    attn_k_norm = norm("mixer.k_norm", 1),
    attn_output = "mixer.o_proj",
    post_attention_norm = norm("post_mixer_norm", 1 / 5, true),
    ffn_norm = norm("pre_mlp_norm", 1),
    ffn_up = "mlp.gate_up_proj",
    post_ffw_norm = norm("post_mlp_norm", 5 ^ -1.5, true),
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) * (m.scales_embedding and m.width ^ 0.5 or 1)
    for layer in m:layers() do
      local angles = layer.window > 0 and rotary.unscaled(m, m.local_rope_base) or m.rope
      local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, m.eps))
      q = rope(rms_norm(q, layer.attn_q_norm, m.eps), angles)
      k = rope(rms_norm(k, layer.attn_k_norm, m.eps), angles)
      local y = layer.attn_output(blocks.attend(layer, q, k, v))
      x = x + rms_norm(y, layer.post_attention_norm, m.eps)
      y = blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
      x = x + rms_norm(y, layer.post_ffw_norm, m.eps)
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
