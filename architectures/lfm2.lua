-- LFM2: short gated convolutions in most layers, and attention with normalised heads in the rest.
local blocks, decoder, mixture = require "blocks", require "decoder", require "mixture"
local rotary, state_space, views = require "rotary", require "state_space", require "views"

local function convolution(layer, x)
  local before, after, values = layer.conv_in:split_rows(layer.width, layer.width, layer.width)
  before, after, values = before(x), after(x), values(x)
  local kernel = layer.conv:expect(layer.width, layer.taps)
  local y = causal_convolution(before * values, kernel)
  return layer.conv_out((kernel.bias and y + kernel.bias or y) * after)
end

local function self_attention(layer, x)
  local q, k, v = blocks.qkv(layer, x)
  q = rope(rms_norm(q, layer.attn_q_norm, layer.eps), layer.rope)
  k = rope(rms_norm(k, layer.attn_k_norm, layer.eps), layer.rope)
  return layer.attn_output(blocks.attend(layer, q, k, v))
end

return architecture {
  name = "lfm2",
  classes = { "Lfm2ForCausalLM", "LFM2ForCausalLM", "Lfm2Model", "Lfm2VlForConditionalGeneration" },
  look_alikes = { Lfm2BidirectionalForMaskedLM = "its attention and convolutions look both ways" },
  extends = { decoder, rotary.full, state_space.attending_with "attn_output" },
  settings = {
    taps = setting.count("shortconv.l_cache", "conv_L_cache"),
    eps = setting.number("attention.layer_norm_rms_epsilon", "norm_eps", 1e-5),
    -- The config gives a width that is then scaled and rounded.
    ffn_width = setting.count("feed_forward_length", function(config, m)
      return m:layer(0):has "ffn_down" and m:layer(0).ffn_down:size() or config.intermediate_size
    end),
  },
  defaults = { rope_base = 1e6 },
  tensors = {
    output_norm = { "embedding_norm", gguf = "token_embd_norm" },
    attn_norm = "operator_norm",
    attn_q_norm = "self_attn.q_layernorm",
    attn_k_norm = "self_attn.k_layernorm",
    attn_output = "self_attn.out_proj",
    conv_in = { "conv.in_proj", gguf = "shortconv.in_proj" },
    conv = { "conv.conv", gguf = "shortconv.conv", view = views.taps },
    conv_out = { "conv.out_proj", gguf = "shortconv.out_proj" },
    ffn_norm = "ffn_norm",
    ffn_gate = "feed_forward.w1",
    ffn_up = "feed_forward.w3",
    ffn_down = "feed_forward.w2",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local mix = layer.kv_heads > 0 and self_attention or convolution
      x = x + mix(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + mixture.dense_or_chosen(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
