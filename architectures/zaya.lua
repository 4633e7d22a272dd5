-- ZAYA1: queries and keys mixed over time by convolutions, a router that hears the one of the layer
-- before, and learned scales wherever a branch joins the residual.
local blocks, layouts = require "blocks", require "zaya_layouts"
local mixture, rotary = require "mixture", require "rotary"

local function affine(x, weights) return (x + weights.bias) * weights.weight end

-- The second convolution has a matrix for each tap and head, and sees the first's bias at the
-- start.
local function convolved(layer, heads)
  local first, second, size = layer.ssm_conv1d, layer.cca_conv_grp, layer.head_size
  local recent = history(causal_convolution(heads:flatten(), first), 1) + first.bias
  local terms = product(recent:reshape(-1, 1, size), second:expect(2, recent:size(), size)
    :reshape(-1, size, size))
  local earlier, own = terms:flatten():split(recent:size(), recent:size())
  return earlier + own + second.bias
end

local function self_attention(layer, x)
  local groups, size = layer.kv_heads, layer.head_size
  local q, k = layer.attn_q(x), layer.attn_k(x)
  local mean = (q:reshape(groups, -1, size) + k:reshape(groups, 1, size)) / 2
  q, k = convolved(layer, concat { q, k }):split(q:size(), k:size())
  q, k = q + mean:flatten(), k + mean:transpose():mean():flatten()
  q = rms_norm(q:reshape(-1, size), nil, 1e-20)
  k = rms_norm(k:reshape(-1, size), nil, 1e-20) * layer.cca_k_scale:reshape(groups, 1)
  local delayed = history(layer.cca_val_proj2(x), 1):slice(0, 0, 1):flatten()
  local v = concat { layer.cca_val_proj1(x), delayed }:reshape(groups, size)
  local angles = layer.slides and rotary.unscaled(layer, layer.local_rope_base) or layer.rope
  return layer.attn_output(blocks.attend(layer, rope(q, angles), rope(k, angles), v))
end

-- The router's last choice lies beyond the experts, and so adds nothing.
local function routed(layer, x, routing)
  local hidden = gelu(layer.ffn_gate(rms_norm(routing, layer.ffn_norm, layer.eps)))
  local shares = softmax(layer.zaya_router_mlp4(gelu(layer.zaya_router_mlp2(hidden))))
  local choices = top_k(shares + layer.zaya_router_biases, layer.experts_used)
  return mixture.run(layer, x, choices, gather(shares, choices))
end

return architecture {
  name = "zaya",
  classes = { "ZayaForCausalLM" },
  extends = { layouts },

  forward = function(m, tokens)
    local x, routing = affine(embed(m.token_embd, tokens), m.input_hidden_states_scale), nil
    for layer in m:layers() do
      local y = self_attention(layer, rms_norm(x, layer.attn_norm, m.eps))
      x = affine(y, layer.res_scale_hs) + affine(x, layer.res_scale_res)
      local normed = rms_norm(x, layer.post_attention_norm, m.eps)
      local own = layer.ffn_gate_inp(normed)
      routing = routing and own + routing * layer.zaya_router_eda or own
      y = routed(layer, normed, routing)
      x = affine(y, layer.res_scale_hs_mlp) + affine(x, layer.res_scale_res_mlp)
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
