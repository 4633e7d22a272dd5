-- ZAYA1's settings and tensors. The base and legacy checkpoints keep attention and experts as
-- layers of their own, each with the scales by which it takes up the result of the one before.
-- Their configs differ from release to release, so sizes are read from the tensors.
local decoder, mixture, rotary = require "decoder", require "mixture", require "rotary"
local views = require "views"

---@param name string
---@param half integer 0 for the legacy layer of attention, 1 for that of experts, 2 for the next.
---@param legacy_name string
local function finder(name, half, legacy_name)
  return function(find, layer)
    local m = layer.model
    if not m:has "legacy_norm" then return find(name) end
    local index = 2 * layer.index + half
    return find(index < 2 * m.layer_count and m:layer(index) or m, legacy_name)
  end
end

local function in_attention(name, legacy_name, view)
  return { make = finder("self_attn." .. name, 0, "self_attn." .. legacy_name), view = view }
end

local function in_router(name, legacy_name)
  return finder("mlp.gate." .. name, 1, "zaya_block.router." .. (legacy_name or name))
end

local function scale_and_bias(block, half, name)
  local function part(suffix)
    return finder(block .. name .. suffix, half, "res_scale." .. name .. suffix)
  end
  return function(find, layer) return part "_scale"(find, layer), (part "_bias"(find, layer)) end
end

local function stack(name, legacy_name)
  return function(find, layer)
    if not layer.model:has "legacy_norm" then return find("mlp.experts." .. name) end
    local holder = layer.model:layer(2 * layer.index + 1)
    return views.stack(function(stored) return find(holder, stored) end, layer.expert_count,
      "zaya_block.experts.local_experts.%d." .. legacy_name)
  end
end

local function input_scale(find, m)
  local scope, name = m, "input_hidden_states"
  if m:has "legacy_norm" then scope, name = m:layer(0), "res_scale.hidden_states" end
  return find(scope, name .. "_scale"), (find(scope, name .. "_bias"))
end

local function taps_first(tensor)
  return #tensor:shape() == 3 and tensor:transpose(1, 2):transpose(0, 1) or tensor
end

local function layer_count(config, m)
  local count = config.zaya_layers and #config.zaya_layers or config.num_hidden_layers
  return m:has "legacy_norm" and count // 2 or count
end

local function size_of(name, axis, divisor)
  return function(_, m) return m:layer(0)[name]:size(axis) // (divisor and m[divisor] or 1) end
end

-- A legacy config lists a window for each of its layers, and does not count the token itself.
local function window_size(config)
  if config.layer_types and config.sliding_window then return config.sliding_window end
  local size = 0
  for _, stated in ipairs(config.swa_layers or {}) do
    assert(size == 0 or stated == 0 or stated == size, "swa_layers lists windows of several sizes")
    size = math.max(size, stated)
  end
  return size > 0 and size + 1 or config.sliding_window
end

local function sliding_layers(config, m)
  local step = m:has "legacy_norm" and 2 or 1
  if config.swa_layers and (step == 2 or not config.layer_types) then
    return m:each_layer(function(index) return (config.swa_layers[step * index + 1] or 0) > 0 end)
  end
  return config.sliding_window and config.layer_types
    and m:each_layer(function(index) return config.layer_types[index + 1] == "hybrid_sliding" end)
end

local function rope_base(config)
  return rotary.parameters(config).rope_theta or config.rope_theta or config.rotary_base
end

local function local_rope_base(config)
  return rotary.parameters(config, "hybrid_sliding").rope_theta or config.swa_rotary_base
end

---@type Family
return {
  extends = { decoder, rotary.partial, mixture.family },
  settings = {
    stored_layers = setting.count("block_count", layer_count),
    eps = setting.number("attention.layer_norm_rms_epsilon", { "rms_norm_eps", "norm_epsilon" },
      1e-5),
    kv_heads = setting.count("attention.head_count_kv", size_of("cca_k_scale", 0)),
    head_size = setting.count("attention.key_length", size_of("attn_k", 0, "kv_heads")),
    heads = setting.count("attention.head_count", size_of("attn_q", 0, "head_size")),
    taps = setting.count("ssm.conv_kernel", "cca_time0", 2),
    expert_count = setting.count("expert_count",
      function(_, m) return m:layer(0).zaya_router_biases:size() - 1 end),
    experts_used = setting.count("expert_used_count", { "num_experts_per_tok", "moe_router_topk" },
      1),
    ffn_width = setting.count("feed_forward_length", size_of("ffn_down_exps", -1)),
    expert_width = setting.count("expert_feed_forward_length", size_of("ffn_norm", 0)),
    sliding_window = setting.integer("attention.sliding_window", window_size, 0),
    slides = setting.flag("attention.sliding_window_pattern", sliding_layers, false),
    window = function(layer) return layer.slides and layer.sliding_window or 0 end,
    rope_base = setting.number("rope.freq_base", rope_base, 10000),
    local_rope_base = setting.number("rope.freq_base_swa", local_rope_base, 10000),
  },
  defaults = { rope_fraction = 0.5 },
  requires = { attention_bias = false, cca_time0 = 2, cca_time1 = 2, clamp_temp = false },
  ignores = { "ssm.*", "num_experts" },
  tensors = {
    legacy_norm = "final_norm",
    output_norm = { "norm", "final_norm" },
    input_hidden_states_scale = input_scale,
    attn_norm = finder("input_layernorm", 0, "input_norm"),
    attn_q = in_attention("qkv_proj.q_proj", "qkv.linear_q"),
    attn_k = in_attention("qkv_proj.k_proj", "qkv.linear_k"),
    cca_val_proj1 = in_attention("qkv_proj.v_proj_current", "qkv.val_proj1"),
    cca_val_proj2 = in_attention("qkv_proj.v_proj_delayed", "qkv.val_proj2"),
    ssm_conv1d = in_attention("qkv_proj.conv_qk_depthwise", "qkv.conv_qk.0", views.taps),
    cca_conv_grp = in_attention("qkv_proj.conv_qk_grouped", "qkv.conv_qk.1", taps_first),
    cca_k_scale = in_attention("qk_norm.temp", "qkv.temp"),
    attn_output = in_attention("o_proj", "o_proj"),
    res_scale_hs = scale_and_bias("post_attention_residual_scale.", 1, "hidden_states"),
    res_scale_res = scale_and_bias("post_attention_residual_scale.", 1, "residual"),
    post_attention_norm = finder("post_attention_layernorm", 1, "input_norm"),
    ffn_gate_inp = in_router "down_proj",
    zaya_router_eda = in_router "router_states_scale",
    ffn_norm = in_router("router_mlp.norm", "rmsnorm_eda"),
    ffn_gate = in_router("router_mlp.fc1", "router_mlp.0"),
    zaya_router_mlp2 = in_router("router_mlp.fc2", "router_mlp.2"),
    zaya_router_mlp4 = in_router("router_mlp.out_proj", "router_mlp.4"),
    zaya_router_biases = in_router "balancing_biases",
    ffn_gate_up_exps = stack("gate_up_proj", "linear_fc1"),
    ffn_down_exps = stack("down_proj", "linear_fc2"),
    res_scale_hs_mlp = scale_and_bias("post_mlp_residual_scale.", 2, "hidden_states"),
    res_scale_res_mlp = scale_and_bias("post_mlp_residual_scale.", 2, "residual"),
  },
  -- The low-rank terms that only an image's tokens use.
  skips = { "*.zaya_vlora_*" },
}
