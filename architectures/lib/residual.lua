-- The ways in which decoders place their norms around attention and the feed-forward block.
local blocks = require "blocks"

---@alias Branch fun(layer: Scope, x: Value): Value What a block adds to the state.
---@alias Forward fun(m: Scope, tokens: Value): Value

local residual = {}

---A norm before each branch, as in Llama.
---@param attend Branch
---@param feed_forward Branch
---@param norm function? `rms_norm` by default.
---@return Forward
function residual.pre_norm(attend, feed_forward, norm)
  norm = norm or rms_norm
  return function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = x + attend(layer, norm(x, layer.attn_norm, m.eps))
      x = x + feed_forward(layer, norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, norm(x, m.output_norm, m.eps))
  end
end

---The names that checkpoints give to the norms after the branches, and to the one between them.
---@type Family
residual.outer_norms = {
  tensors = {
    post_attention_norm = "post_attention_layernorm",
    ffn_norm = "pre_feedforward_layernorm",
    post_ffw_norm = "post_feedforward_layernorm",
  },
}

---A norm after each branch and none before, as in OLMo 2.
---@param attend Branch
---@param feed_forward Branch
---@return Forward
function residual.post_norm(attend, feed_forward)
  return function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = x + rms_norm(attend(layer, x), layer.post_attention_norm, m.eps)
      x = x + rms_norm(feed_forward(layer, x), layer.post_ffw_norm, m.eps)
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end
end

---One layer with a norm on both sides of each branch, as in Gemma 2.
---@param layer Scope
---@param x Value
---@param attend Branch
---@param feed_forward Branch
---@return Value
function residual.sandwich(layer, x, attend, feed_forward)
  local eps = layer.eps
  local attended = attend(layer, rms_norm(x, layer.attn_norm, eps))
  x = x + rms_norm(attended, layer.post_attention_norm, eps)
  local fed = feed_forward(layer, rms_norm(x, layer.ffn_norm, eps))
  return x + rms_norm(fed, layer.post_ffw_norm, eps)
end

return residual
