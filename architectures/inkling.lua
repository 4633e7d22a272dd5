-- Inkling: no RoPE, but a bias that each query computes for each distance, and short convolutions
-- on keys, values and every branch. Shared experts take their shares from the router too.
local blocks, layouts, mixture = require "blocks", require "inkling_layouts", require "mixture"

local function smoothed(x, kernel) return x + causal_convolution(x, kernel) end

local function self_attention(layer, x)
  local size = layer.attn_q_norm:size()
  local q = rms_norm(layer.attn_q(x, -1, size), layer.attn_q_norm, layer.eps)
  local k = smoothed(layer.attn_k(x), layer.shortconv_k):reshape(layer.kv_heads, size)
  local v = smoothed(layer.attn_v(x), layer.shortconv_v):reshape(layer.kv_heads, size)
  local extent = layer.slides and layer.local_extent or layer.global_extent
  -- Multiplying decodes the rows, without which quantized ones could not be transposed.
  local by_distance = (layer.attn_rel_proj:expect(layer.distance_size, extent) * 1):transpose()
  local bias = linear(layer.attn_r(x, q:size(0), -1), by_distance)
  bias = concat { bias, blocks.filled(q:size(0), 0):reshape(-1, 1) }
  if not layer.slides and layer.sharpening_start > 0 then
    local factor = 1 + layer.sharpening * log(max((positions() + 1) / layer.sharpening_start, 1))
    q, bias = q * factor, bias * factor
  end
  k = rms_norm(k, layer.attn_k_norm, layer.eps)
  return layer.attn_output(blocks.attend(layer, q, k, v, { scale = 1 / size, bias = bias }))
end

local function routed(layer, x)
  local used, shared_count = layer.experts_used, layer.ffn_down_shexp:size(0)
  local all_scores = sigmoid(layer.ffn_gate_inp(x))
  local scores, shared_scores = all_scores:split(layer.expert_count, shared_count)
  local choices = top_k(scores + layer.exp_probs_b.bias, used)
  local shares = concat { gather(scores, choices), shared_scores }
  shares = shares / shares:sum() * layer.share_scale
  local y = mixture.run(layer, x, choices, shares:slice(0, 0, used))
  for index = 0, shared_count - 1 do
    local function shared(stack) return stack:slice(0, index, 1):reshape(-1, stack:size()) end
    local gate, up = linear(x, shared(layer.ffn_gate_shexp)), linear(x, shared(layer.ffn_up_shexp))
    local hidden = blocks.activate(layer, gate) * up * shares:slice(0, used + index, 1)
    y = y + linear(hidden, shared(layer.ffn_down_shexp))
  end
  return y
end

return architecture {
  name = "inkling",
  classes = { "InklingForCausalLM", "InklingForConditionalGeneration" },
  extends = { layouts },

  forward = function(m, tokens)
    local x = rms_norm(embed(m.token_embd, tokens), m.token_embd_norm, m.eps)
    for layer in m:layers() do
      local y = self_attention(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = x + smoothed(y, layer.shortconv_attn)
      local feed_forward = layer:has "ffn_down" and blocks.gated_mlp or routed
      y = feed_forward(layer, rms_norm(x, layer.ffn_norm, m.eps)) * layer.ffn_gscale
      x = x + smoothed(y, layer.shortconv_mlp)
    end
    local logits = blocks.head(m, rms_norm(x, m.output_norm, m.eps) / m.logit_divisor)
    return m.real_tokens > 0 and logits:slice(0, 0, m.real_tokens) or logits
  end,
}
