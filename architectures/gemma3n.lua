-- Gemma 3n: several streams of state, shared caches, an input for each layer, a low-rank path
-- beside attention, and sparse activations in the first layers.
local altup, blocks = require "alternating_updates", require "blocks"
local gemma_parts, gemma_sharing = require "gemma_parts", require "gemma_sharing"
local windows = require "windows"

-- The point below which a normal distribution has this share, by Newton's method on its series.
local function normal_quantile(share)
  if share <= 0 then return -math.huge end
  local z = 0
  for _ = 1, 20 do
    local term, series = z, 0
    for odd = 3, 201, 2 do series, term = series + term, term * z * z / odd end
    z = z - series + (share - 0.5) * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
  end
  return z
end

local function cutoffs(config, m)
  return m:each_layer(function(index)
    local usual = m.layer_count > 10 and index < 10 and 0.95 or 0
    return normal_quantile((config.activation_sparsity_pattern or {})[index + 1] or usual)
  end)
end

local function sparse_mlp(layer, x)
  local gate, cutoff = layer.ffn_gate(x), layer.cutoffs[layer.index + 1]
  if cutoff > -math.huge then
    local centred = gate - gate:mean()
    gate = max(centred - sqrt((centred * centred):mean()) * cutoff, 0)
  end
  return layer.ffn_down(blocks.activate(layer, gate) * layer.ffn_up(x))
end

local function block(layer, x)
  local eps = layer.eps
  local normed = rms_norm(x, layer.attn_norm, eps)
  local low_rank = rms_norm(layer.laurel_r(layer.laurel_l(normed)), layer.laurel_post_norm, eps)
  local attended = rms_norm(gemma_sharing.attend(layer, normed), layer.post_attention_norm, eps)
  x = (x + attended + normed + low_rank) * 0.5 ^ 0.5
  return x + rms_norm(sparse_mlp(layer, rms_norm(x, layer.ffn_norm, eps)), layer.post_ffw_norm, eps)
end

return architecture {
  name = "gemma3n",
  classes = { "Gemma3nForCausalLM", "Gemma3nForConditionalGeneration" },
  extends = {
    gemma_sharing.family, windows.flagged(function(index) return index % 5 ~= 4 end), altup.family,
  },
  settings = {
    cutoffs = setting.list("activation_sparsity_scale", cutoffs),
    active_stream = setting.integer("altup.active_idx", "altup_active_idx"),
  },
  defaults = {
    active_stream = 0, head_size = 256, logit_cap = 30, shared_layers = 15, layer_input_width = 256,
  },
  tensors = {
    laurel_l = "laurel.linear_left",
    laurel_r = "laurel.linear_right",
    laurel_post_norm = "laurel.post_laurel_norm",
  },

  forward = function(m, tokens)
    assert(m.active_stream == 0, "only an altup.active_idx of 0 is handled")
    local x = gemma_parts.embed(m, tokens)
    local inputs, streams = gemma_sharing.layer_inputs(m, tokens, x), altup.spread(m, x)
    local is_later = blocks.filled(m.streams - 1, 1)
    is_later = concat({ constant { 0 }, is_later }, 0):reshape(m.streams, 1)
    for layer in m:layers() do
      streams = altup.update(layer, streams, block)
      local first = altup.stream(streams, 0) * layer.altup_correct_scale
      streams = streams + is_later * gemma_sharing.from_layer_input(layer, first, inputs)
    end
    return gemma_parts.head(m, altup.merge(m, streams))
  end,
}
