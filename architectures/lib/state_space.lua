-- Mamba's mixers: a family of their settings and tensors, and the two blocks.
local views = require "views"

local state_space = {}

local function inner_width(config, m)
  return math.floor((config.mamba_expand or config.expand or 2) * m.width)
end

local function step_limit(index, idle)
  return function(config)
    local limit = (config.time_step_limit or config.mamba_dt_limit or {})[index]
    return type(limit) == "number" and limit ~= idle and limit < 1e30 and limit
  end
end

local function step_rank(config, m)
  local rank = config.mamba_dt_rank or config.time_step_rank
  return type(rank) == "number" and rank or math.ceil(m.width / 16)
end

local function column(tensor)
  return tensor:reshape(-1, #tensor:shape() > 1 and tensor:size() or 1)
end

---@param block string|string[] What the checkpoint calls the mixer, as "mamba.".
---@return table<string, TensorSource>
local function tensors_in(block)
  local function named(name, options)
    local source = options or {}
    for index, prefix in ipairs(type(block) == "table" and block or { block }) do
      source[index] = prefix .. name
    end
    return source
  end
  local step = named "dt_proj"
  step.bias = named "dt_bias"
  return {
    ssm_in = named "in_proj",
    ssm_conv1d = named("conv1d", { view = views.taps }),
    ssm_x = named "x_proj",
    ssm_dt = step,
    ssm_a = named("A_log", { bare = true, view = function(a) return column(-exp(a)) end }),
    ssm_d = named("D", {
      bare = true,
      view = function(d, layer) return layer:has "ssm_x" and d:flatten() or column(d) end,
    }),
    ssm_norm = named("norm", {
      view = function(scale, layer) return scale:reshape(layer.scan_groups, -1) end,
    }),
    ssm_out = named "out_proj",
  }
end

---@param block string|string[] What the checkpoint calls the mixer, as "mamba.".
---@return Family
function state_space.family(block)
  return {
    settings = {
      scan_width = setting.count("ssm.inner_size", inner_width),
      scan_state = setting.count("ssm.state_size",
        { "mamba_d_state", "ssm_state_size", "state_size" }),
      scan_heads = setting.count("ssm.time_step_rank",
        { "n_mamba_heads", "mamba_n_heads", "mamba_num_heads", "num_heads" }),
      scan_groups = setting.integer("ssm.group_count",
        { "mamba_ngroups", "mamba_n_groups", "n_groups" }, 1),
      taps = setting.count("ssm.conv_kernel", { "mamba_d_conv", "conv_kernel" }, 4),
      least_step = setting.number("myna.least_step", step_limit(1, 0), 0),
      most_step = setting.number("myna.most_step", step_limit(2, 0), 0),
      norms_before_gate = false,
      scan_eps = function(layer) return layer.eps end,
    },
    tensors = tensors_in(block),
  }
end

---Mamba-1 has no heads, and keeps the rank of its step's projection in their place.
---@type Family
state_space.first_version = {
  settings = { scan_heads = setting.count("ssm.time_step_rank", step_rank) },
}

---For a model with no attention at all.
---@type Family
state_space.alone = {
  settings = {
    context_length = setting.count("context_length", false),
    width = setting.count("embedding_length", { "hidden_size", "d_model" }),
    eps = setting.number("attention.layer_norm_rms_epsilon", "layer_norm_epsilon"),
    ffn_width = setting.integer("feed_forward_length", false),
    heads = setting.integer("attention.head_count", false),
    kv_heads = 0, head_size = 0, value_size = 0,
  },
  defaults = { context_length = 1 << 20, eps = 1e-5, ffn_width = 0, heads = 0 },
  requires = { hidden_act = "silu" },
  prefixes = { "backbone.", "model.backbone." },
  tensors = { attn_norm = "norm", output_norm = "norm_f" },
}

---A hybrid's GGUF marks the layers without attention by giving them no key heads.
---@param attends string The tensor that only a layer with attention has.
---@return Family
function state_space.attending_with(attends)
  local function kv_heads(config, m)
    return m:each_layer(function(index)
      return m:layer(index):has(attends) and (config.num_key_value_heads or m.heads) or 0
    end)
  end
  return { settings = { kv_heads = setting.integer("attention.head_count_kv", kv_heads) } }
end

local function convolved(layer, x)
  local kernel = layer.ssm_conv1d:expect(x:size(), layer.taps)
  local y = causal_convolution(x, kernel)
  return silu(kernel.bias and y + kernel.bias or y)
end

-- With several groups, each has a matrix of its own for its share of the channels.
local function by_group(layer, matrices, x)
  if layer.scan_groups <= 1 then return linear(x, matrices:reshape(-1, x:size())) end
  local groups, parts = x:reshape(layer.scan_groups, -1), {}
  for group = 0, layer.scan_groups - 1 do
    local matrix = matrices:reshape(layer.scan_groups, -1, groups:size()):slice(0, group, 1)
    parts[group + 1] = linear(groups:slice(0, group, 1), matrix:reshape(-1, groups:size()))
  end
  return concat(parts, 0)
end

---Mamba-1: each channel is a head of one value, with a rate for each element of its state.
---@param layer Scope
---@param x Value
---@param adjust (fun(step: Value, b: Value, c: Value): Value, Value, Value)?
---@return Value
function state_space.mamba(layer, x, adjust)
  local width, state = layer.scan_width, layer.scan_state
  local values, gate = layer.ssm_in:split_rows(width, width)
  values, gate = values(x), gate(x)
  values = convolved(layer, values)
  local step, b, c = by_group(layer, layer.ssm_x, values):split(layer.scan_heads, state, state)
  if adjust then step, b, c = adjust(step, b, c) end
  step = softplus(by_group(layer, layer.ssm_dt, step):flatten() + layer.ssm_dt.bias:flatten())
  local y = selective_scan(values:reshape(width, 1), step, layer.ssm_a:reshape(width, state),
    b:reshape(-1, state), c:reshape(-1, state))
  return layer.ssm_out((y:flatten() + values * layer.ssm_d:flatten()) * silu(gate))
end

local function gated_norm(layer, y, gate)
  if not layer:has "ssm_norm" then return y * gate end
  local scale = layer.ssm_norm:reshape(y:shape())
  if layer.norms_before_gate then return rms_norm(y, scale, layer.scan_eps) * gate end
  return rms_norm(y * gate, scale, layer.scan_eps)
end

---Mamba-2: wide heads with one rate each, and a gated norm.
---@param layer Scope
---@param x Value
---@return Value
function state_space.mamba2(layer, x)
  local width, heads, groups = layer.scan_width, layer.scan_heads, layer.scan_groups
  local states = groups * layer.scan_state
  local gate, mixed, step = layer.ssm_in:split_rows(width, width + 2 * states, heads)
  gate, mixed, step = gate(x), mixed(x), step(x)
  local values, b, c = convolved(layer, mixed):split(width, states, states)
  step = softplus(step + layer.ssm_dt.bias)
  if layer.least_step > 0 then step = max(step, layer.least_step) end
  if layer.most_step > 0 then step = min(step, layer.most_step) end
  values = values:reshape(heads, -1)
  local y = selective_scan(values, step, layer.ssm_a:reshape(heads, 1), b:reshape(groups, -1),
    c:reshape(groups, -1))
  y = (y + values * layer.ssm_d:reshape(heads, 1)):reshape(groups, -1)
  return layer.ssm_out(gated_norm(layer, y, silu(gate):reshape(groups, -1)):flatten())
end

return state_space
