-- Qwen's hybrid decoders: most layers mix tokens by the gated delta rule, and the rest by
-- attention whose output is gated.
local blocks, draft_head, views = require "blocks", require "draft_head", require "views"

local delta_net = {}

local function value_size(layer) return layer.delta_width // layer.delta_heads end
local function keys_width(layer) return layer.delta_key_heads * layer.delta_key_size end

-- A checkpoint keeps together the heads that share a key head. In a GGUF, head h uses key head
-- h % key heads, unless `delta_heads_are_grouped`.
local function by_key_head(tensor, layer)
  local heads, key_heads = layer.delta_heads, layer.delta_key_heads
  if layer.delta_heads_are_grouped then return tensor end
  return views.regroup_rows(tensor, 1, key_heads, heads // key_heads, tensor:size(0) // heads)
end

local function values_by_key_head(tensor, layer)
  local keys = 2 * keys_width(layer)
  local values = tensor:slice(0, keys, tensor:size(0) - keys)
  return concat({ tensor:slice(0, 0, keys), by_key_head(values, layer) }, 0)
end

local function columns_by_key_head(tensor, layer)
  if layer.delta_heads_are_grouped or layer.delta_heads == layer.delta_key_heads then
    return tensor
  end
  local grid = tensor:reshape(layer.width, layer.delta_key_heads, -1, value_size(layer))
  return grid:transpose(1, 2):reshape(tensor:shape())
end

local function offset_norm(name, gguf) return { name, view = views.plus_one, gguf = gguf } end

---@type Family
delta_net.family = {
  extends = { draft_head.family },
  settings = {
    delta_heads = setting.count("ssm.time_step_rank", "linear_num_value_heads"),
    delta_key_heads = setting.count("ssm.group_count", "linear_num_key_heads"),
    delta_key_size = setting.count("ssm.state_size", "linear_key_head_dim"),
    delta_width = setting.count("ssm.inner_size", function(config, m)
      return config.linear_value_head_dim and config.linear_value_head_dim * m.delta_heads
    end),
    taps = setting.count("ssm.conv_kernel", "linear_conv_kernel_dim"),
    delta_heads_are_grouped = false,
  },
  defaults = { rope_fraction = 0.25, head_size = 256 },
  requires = { attn_output_gate = true },
  -- A layer's tensors show which kind it is.
  ignores = { "full_attention_interval", "attention.recurrent_layers", "use_sliding_window" },
  tensors = {
    output_norm = offset_norm "norm",
    attn_norm = offset_norm "input_layernorm",
    attn_q_norm = offset_norm "self_attn.q_norm",
    attn_k_norm = offset_norm "self_attn.k_norm",
    post_attention_norm = offset_norm "post_attention_layernorm",
    attn_qkv = { "linear_attn.in_proj_qkv", view = values_by_key_head },
    attn_gate = { "linear_attn.in_proj_z", view = by_key_head },
    ssm_alpha = { "linear_attn.in_proj_a", view = by_key_head },
    ssm_beta = { "linear_attn.in_proj_b", view = by_key_head },
    ssm_dt = { bias = "linear_attn.dt_bias", view = by_key_head },
    ssm_a = {
      "linear_attn.A_log", bare = true,
      view = function(tensor, layer) return by_key_head(views.negative_exp(tensor), layer) end,
    },
    ssm_conv1d = {
      "linear_attn.conv1d",
      view = function(tensor, layer) return values_by_key_head(views.taps(tensor), layer) end,
    },
    ssm_norm = "linear_attn.norm",
    ssm_out = { "linear_attn.out_proj", view = columns_by_key_head },
    draft_token_norm = offset_norm("pre_fc_norm_embedding", "nextn.enorm"),
    draft_state_norm = offset_norm("pre_fc_norm_hidden", "nextn.hnorm"),
    draft_output_norm = offset_norm("norm", "nextn.shared_head_norm"),
  },
}

---Scales each head to the given length.
local function with_length(x, length)
  local size = x:size()
  return rms_norm(x, blocks.filled(size, length * size ^ -0.5), 1e-6 / size)
end

local function decay_and_beta(layer)
  if not layer:has "ssm_ba" then return layer.ssm_alpha, layer.ssm_beta end
  local group = layer.delta_heads // layer.delta_key_heads
  local function part(index)
    return layer.ssm_ba:map(function(rows)
      return (select(index, views.ungroup_rows(rows, layer.delta_key_heads, group, group)))
    end)
  end
  return part(2), part(1)
end

local function for_each_head(layer, keys)
  if not layer.delta_heads_are_grouped then return keys end
  local count, size = layer.delta_key_heads, layer.delta_key_size
  return keys:view({ count, layer.delta_heads // count, size }, { size, 0, 1 }):reshape(-1, size)
end

---@param layer Scope
---@param x Value
---@return Value
function delta_net.recurrence(layer, x)
  local heads, key_heads, key_size = layer.delta_heads, layer.delta_key_heads, layer.delta_key_size
  local mixed, gate = layer.attn_qkv(x), layer.attn_gate(x, heads, value_size(layer))
  local alpha, beta = decay_and_beta(layer)
  alpha, beta = alpha(x), beta(x)
  mixed = silu(causal_convolution(mixed, layer.ssm_conv1d:expect(mixed:size(), layer.taps)))
  local q, k, v = mixed:split(keys_width(layer), keys_width(layer), layer.delta_width)
  q = for_each_head(layer, with_length(q:reshape(key_heads, key_size), key_size ^ -0.5))
  k = for_each_head(layer, with_length(k:reshape(key_heads, key_size), 1))
  local decay = softplus(alpha + layer.ssm_dt.bias) * layer.ssm_a
  local y = delta_rule(q, k, v:reshape(heads, -1), decay, sigmoid(beta))
  return layer.ssm_out((rms_norm(y, layer.ssm_norm, layer.eps) * silu(gate)):flatten())
end

---@param layer Scope
---@param x Value
---@return Value
function delta_net.gated_attention(layer, x)
  local heads, size = layer.heads, layer.head_size
  local function part_of_each_head(part)
    return layer.attn_q:map(function(rows)
      return (select(part, views.ungroup_rows(rows, heads, size, size)))
    end)
  end
  local q, gate = part_of_each_head(1)(x, heads, size), part_of_each_head(2)(x)
  local k, v = layer.attn_k(x, layer.kv_heads, size), layer.attn_v(x, layer.kv_heads, size)
  q = rope(rms_norm(q, layer.attn_q_norm, layer.eps), layer.rope)
  k = rope(rms_norm(k, layer.attn_k_norm, layer.eps), layer.rope)
  return layer.attn_output(blocks.attend(layer, q, k, v) * sigmoid(gate))
end

---Whichever of the two the layer has the tensors for.
---@param layer Scope
---@param x Value
---@return Value
function delta_net.mix(layer, x)
  if layer:has "ssm_out" then return delta_net.recurrence(layer, x) end
  return delta_net.gated_attention(layer, x)
end

return delta_net
