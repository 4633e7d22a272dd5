-- RWKV-4: each channel averages its past values, by weights that decay with distance. This runs as
-- attention with a head for each channel, so its cost grows with the context.
local blocks, decoder, views = require "blocks", require "decoder", require "views"

local function blender(x)
  local previous = history(x, 1):slice(0, 0, 1):flatten()
  return function(share) return previous + (x - previous) * share end
end

-- The token itself gets a bonus, and the decay begins after the token before it.
local function time_mix(layer, x)
  local blend, width = blender(x), layer.width
  local k = layer.time_mix_key(blend(layer.time_mix_lerp_k), width, 1)
  local v = layer.time_mix_value(blend(layer.time_mix_lerp_v), width, 1)
  local decay = exp(layer.time_mix_decay)
  local ones = k * 0 + 1
  local averages = attention(ones, layer:cache { exact = true }:append(k, v), {
    scale = 1, slopes = decay,
    bias = concat({ layer.time_mix_first, decay }, 0):reshape(2, width):transpose(),
  })
  local gate = sigmoid(layer.time_mix_receptance(blend(layer.time_mix_lerp_r)))
  return layer.time_mix_output(gate * averages)
end

local function channel_mix(layer, x)
  local blend = blender(x)
  local hidden = max(layer.channel_mix_key(blend(layer.channel_mix_lerp_k)), 0)
  local gate = sigmoid(layer.channel_mix_receptance(blend(layer.channel_mix_lerp_r)))
  return gate * layer.channel_mix_value(hidden * hidden)
end

local function vector(name) return { name, view = views.flat } end

return architecture {
  name = "rwkv4",
  classes = { "RwkvForCausalLM" },
  look_alikes = {
    RWKV6ForCausalLM = "from version 5 on, each head's state is a matrix",
    RWKV7ForCausalLM = "from version 5 on, each head's state is a matrix",
  },
  extends = { decoder },
  settings = {
    context_length = setting.count("context_length", "context_length"),
    eps = setting.number("attention.layer_norm_epsilon", "layer_norm_epsilon", 1e-5),
    heads = 1,
  },
  prefixes = { "rwkv." },
  layer_prefix = "blocks.%d.",
  tensors = {
    token_embd_norm = "blocks.0.pre_ln",
    output_norm = "ln_out",
    output = "head",
    attn_norm = "ln1",
    ffn_norm = "ln2",
    time_mix_decay = "attention.time_decay",
    time_mix_first = "attention.time_first",
    time_mix_lerp_k = vector "attention.time_mix_key",
    time_mix_lerp_v = vector "attention.time_mix_value",
    time_mix_lerp_r = vector "attention.time_mix_receptance",
    time_mix_key = "attention.key",
    time_mix_value = "attention.value",
    time_mix_receptance = "attention.receptance",
    time_mix_output = "attention.output",
    channel_mix_lerp_k = vector "feed_forward.time_mix_key",
    channel_mix_lerp_r = vector "feed_forward.time_mix_receptance",
    channel_mix_key = "feed_forward.key",
    channel_mix_value = "feed_forward.value",
    channel_mix_receptance = "feed_forward.receptance",
  },

  forward = function(m, tokens)
    local x = layer_norm(embed(m.token_embd, tokens), m.token_embd_norm, m.eps)
    for layer in m:layers() do
      x = x + time_mix(layer, layer_norm(x, layer.attn_norm, m.eps))
      x = x + channel_mix(layer, layer_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
