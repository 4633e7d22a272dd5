-- Inkling's settings and tensors, in the original checkpoint and as transformers saves them.
local decoder, mixture, views = require "decoder", require "mixture", require "views"

local function local_layers(config, m)
  local listed = {}
  for _, index in ipairs(config.local_layer_ids or {}) do listed[index] = true end
  return m:each_layer(function(index)
    if config.layer_types then return config.layer_types[index + 1] == "hybrid_sliding" end
    if config.local_layer_ids then return listed[index] == true end
    return (index + 1) % 6 ~= 0
  end)
end

local function kv_heads(config, m)
  return m:each_layer(function(index)
    return m:layer(index).slides and config.swa_num_key_value_heads or config.num_key_value_heads
  end)
end

local function dense_layers(_, m)
  local count = 0
  while m:layer(count):has "ffn_down" do count = count + 1 end
  return count
end

-- The original alternates the rows of the gate and of the values.
local function gate_or_up(part, alternating, halves, apart)
  return function(find)
    local rows = find(alternating)
    if rows then return rows:slice(-2, part, rows:size(-2) // 2, 2) end
    rows = halves and find(halves)
    return rows and views.half(part)(rows) or find(apart)
  end
end

local function dense(part, name) return gate_or_up(part, "mlp.w13_dn", nil, "mlp." .. name) end

local function routed(part)
  return gate_or_up(part, "mlp.experts.w13_weight", "mlp.experts.gate_up_proj")
end

local function shared(part, name)
  return gate_or_up(part, "mlp.shared_experts.shared_w13_weight", nil,
    "mlp.shared_experts." .. name)
end

local function in_attention(original, saved)
  return { "attn." .. original, "self_attn." .. (saved or original) }
end

local function convolution(original, saved)
  return { original, saved .. ".conv1d", view = views.taps }
end

---@type Family
return {
  extends = { decoder, mixture.scored },
  settings = {
    context_length = setting.count("context_length",
      { "max_position_embeddings", "model_max_length" }),
    slides = setting.flag("attention.sliding_window_pattern", local_layers),
    sliding_window = setting.count("attention.sliding_window", "sliding_window_size"),
    window = function(layer) return layer.slides and layer.sliding_window or 0 end,
    kv_heads = setting.count("attention.head_count_kv", kv_heads),
    distance_size = setting.count("d_rel", "d_rel"),
    global_extent = setting.count("rel_extent", "rel_extent"),
    local_extent = setting.count("rel_extent_swa", "sliding_window_size"),
    taps = setting.count("shortconv_kernel", { "sconv_kernel_size", "conv_kernel_size" }, 4),
    sharpening_start = setting.integer("log_scaling_n_floor", "log_scaling_n_floor", 0),
    sharpening = setting.number("log_scaling_alpha", "log_scaling_alpha", 0.1),
    dense_layers = setting.integer("dense_block_count", dense_layers, 0),
    ffn_width = setting.count("feed_forward_length",
      { "dense_intermediate_size", "intermediate_size" }),
    expert_width = setting.count("expert_feed_forward_length", function(config)
      return config.dense_intermediate_size and config.intermediate_size
        or config.moe_intermediate_size
    end),
    share_scale = setting.number("expert_weights_scale", "route_scale", 8),
    logit_divisor = setting.number("logit_scale_denom", "logits_mup_width_multiplier", 24),
    real_tokens = setting.integer("unpadded_vocab_size", "unpadded_vocab_size", 0),
  },
  requires = { shared_expert_sink = true },
  prefixes = { "model.llm." },
  tensors = {
    token_embd = { "embed", "embed_tokens" },
    token_embd_norm = { "embed_norm", "embed_tokens.embed_norm" },
    output = { "unembed", "lm_head" },
    attn_norm = { "attn_norm", "input_layernorm" },
    attn_q = in_attention("wq_du", "q_proj"),
    attn_k = in_attention("wk_dv", "k_proj"),
    attn_v = in_attention("wv_dv", "v_proj"),
    attn_r = in_attention("wr_du", "r_proj"),
    attn_output = in_attention("wo_ud", "o_proj"),
    attn_q_norm = in_attention "q_norm",
    attn_k_norm = in_attention "k_norm",
    attn_rel_proj = in_attention "rel_logits_proj.proj",
    shortconv_k = convolution("attn.k_sconv", "self_attn.k_sconv"),
    shortconv_v = convolution("attn.v_sconv", "self_attn.v_sconv"),
    shortconv_attn = convolution("attn_sconv", "attn_sconv"),
    shortconv_mlp = convolution("mlp_sconv", "mlp_sconv"),
    ffn_norm = { "mlp_norm", "post_attention_layernorm" },
    ffn_gate = dense(0, "gate_proj"),
    ffn_up = dense(1, "up_proj"),
    ffn_down = { "mlp.w2_md", "mlp.down_proj" },
    ffn_gscale = { "mlp.global_scale", "mlp.gate.global_scale" },
    ffn_gate_inp = function(find) return (find "mlp.gate.weight") end,
    exp_probs_b = { bias = { "mlp.gate.bias", "mlp.gate.e_score_correction_bias" } },
    ffn_gate_exps = routed(0),
    ffn_up_exps = routed(1),
    ffn_down_exps = { "mlp.experts.w2_weight", "mlp.experts.down_proj" },
    ffn_gate_shexp = shared(0, "gate_proj"),
    ffn_up_shexp = shared(1, "up_proj"),
    ffn_down_shexp = { "mlp.shared_experts.shared_w2_weight", "mlp.shared_experts.down_proj" },
  },
  skips = { "model.audio.*" },
}
