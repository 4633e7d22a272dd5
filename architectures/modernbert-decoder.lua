-- Ettin: ModernBERT's layers made causal, with a small MLP before the logits.
local blocks, classic, rotary = require "blocks", require "classic", require "rotary"
local self_attention, sliding_rotary = require "self_attention", require "sliding_rotary"
local windows = require "windows"

local function slides(index, config) return index % (config.global_attn_every_n_layers or 3) > 0 end

local function base(layer_type, old_key)
  return function(config)
    return rotary.parameters(config, layer_type).rope_theta or config[old_key]
  end
end

return architecture {
  name = "modernbert-decoder",
  classes = { "ModernBertDecoderForCausalLM" },
  extends = { classic, rotary.full, windows.flagged(slides), sliding_rotary.own_base },
  settings = {
    activation = setting.text("myna.activation", "hidden_activation"),
    eps = setting.number("attention.layer_norm_epsilon", "norm_eps", 1e-5),
    sliding_window = setting.count("attention.sliding_window",
      function(config) return (config.local_attention or 128) // 2 end),
    rope_base = setting.number("rope.freq_base", base("full_attention", "global_rope_theta")),
    sliding_rope_base =
      setting.number("rope.freq_base_swa", base("sliding_attention", "local_rope_theta")),
  },
  defaults = { activation = "gelu", rope_base = 160000, sliding_rope_base = 10000 },
  requires = { classifier_activation = "gelu", rope_scaling = false },
  ignores = { "sliding_window" },
  tensors = {
    token_embd = { "embeddings.tok_embeddings", "decoder" },
    token_embd_norm = "embeddings.norm",
    attn_norm = "attn_norm",
    attn_q = "attn.q_proj",
    attn_k = "attn.k_proj",
    attn_v = "attn.v_proj",
    attn_output = "attn.Wo",
    ffn_norm = "mlp_norm",
    ffn_up = "mlp.Wi",
    ffn_down = "mlp.Wo",
    output_norm = "final_norm",
    head_dense = "lm_head.dense",
    head_norm = "lm_head.norm",
    output = function(find, m)
      local weight, bias = find "decoder"
      return weight or bias and m.token_embd.weight, bias
    end,
  },

  forward = function(m, tokens)
    local x = layer_norm(embed(m.token_embd, tokens), m.token_embd_norm, m.eps)
    for layer in m:layers() do
      local normed = layer.index == 0 and x or layer_norm(x, layer.attn_norm, m.eps)
      x = x + self_attention.plain(layer, normed)
      x = x + blocks.gated_mlp(layer, layer_norm(x, layer.ffn_norm, m.eps))
    end
    x = gelu(m.head_dense(layer_norm(x, m.output_norm, m.eps)))
    return blocks.head(m, layer_norm(x, m.head_norm, m.eps))
  end,
}
