-- Mixtures of experts: a family of settings and tensors, and the blocks that use them.
local blocks, views = require "blocks", require "views"

local mixture = {}

-- Checkpoints name the block in several ways, and store an expert at a time or all in one tensor.
local function stacked(name, mixtral_name, fused_names, half)
  return function(find, layer)
    for _, block in ipairs { "mlp.", "block_sparse_moe.", "feed_forward.", "ffn.", "mixer." } do
      local fused = find(block .. fused_names[1], block .. fused_names[2])
      if fused then return half and views.half(half)(fused) or fused end
      local stack = views.stack(find, layer.expert_count, block .. "experts.%d." .. name)
        or views.stack(find, layer.expert_count, block .. "experts.%d." .. mixtral_name)
      if stack then return stack end
    end
  end
end

---@type Family
mixture.family = {
  settings = {
    expert_count = setting.integer("expert_count",
      { "num_local_experts", "num_experts", "n_routed_experts" }, 0),
    experts_used = setting.integer("expert_used_count", "num_experts_per_tok", 0),
    expert_width = setting.integer("expert_feed_forward_length", "moe_intermediate_size", false),
    shared_width = setting.integer("expert_shared_feed_forward_length",
      { "shared_expert_intermediate_size", "shared_intermediate_size" }, false),
    normalises_shares = true,
  },
  tensors = {
    ffn_gate_inp = {
      "mlp.gate", "block_sparse_moe.gate", "block_sparse_moe.router.layer",
      "block_sparse_moe.router", "feed_forward.gate", "feed_forward.router",
    },
    ffn_gate_exps = stacked("gate_proj", "w1", { "experts.gate_up_proj", "input_linear" }, 0),
    ffn_up_exps = stacked("up_proj", "w3", { "experts.gate_up_proj", "input_linear" }, 1),
    ffn_down_exps = stacked("down_proj", "w2", { "experts.down_proj", "output_linear" }),
    ffn_gate_up_exps = false,
    ffn_gate_inp_shexp = { "mlp.shared_expert_gate", view = views.flat },
    ffn_gate_shexp = { "mlp.shared_expert.gate_proj", "mlp.shared_experts.gate_proj" },
    ffn_up_shexp = { "mlp.shared_expert.up_proj", "mlp.shared_experts.up_proj" },
    ffn_down_shexp = { "mlp.shared_expert.down_proj", "mlp.shared_experts.down_proj" },
  },
}

-- GGUF's numbers for the functions that turn a router's logits into scores.
local scoring_numbers = { softmax = 1, sigmoid = 2, sqrtsoftplus = 4 }
local scorings = { softmax, sigmoid, [4] = function(x) return sqrt(softplus(x)) end }

local function scoring(config)
  local name = config.scoring_func or config.score_func or config.score_function
  return name and assert(scoring_numbers[name], ("the scoring '%s' is not handled"):format(name))
end

---DeepSeek's kind of router, which `mixture.choose` runs.
---@type Family
mixture.scored = {
  extends = { mixture.family },
  settings = {
    -- Where it is not stated: the sigmoid if the router has a bias for choosing, else the softmax.
    scoring = setting.integer("expert_gating_func", scoring, 0),
    expert_groups = setting.integer("expert_group_count", "n_group", 1),
    groups_used = setting.integer("expert_group_used_count", "topk_group", 1),
    normalises_shares = setting.flag("expert_weights_norm", "norm_topk_prob", false),
    share_scale = setting.number("expert_weights_scale", "routed_scaling_factor", 1),
    shared_experts = setting.integer("expert_shared_count", "n_shared_experts", 0),
    dense_layers = setting.integer("leading_dense_block_count",
      { "first_k_dense_replace", "num_dense_layers" }, 0),
  },
  tensors = {
    exp_probs_b = {
      bias = {
        "mlp.gate.e_score_correction_bias", "block_sparse_moe.e_score_correction_bias",
        "mixer.gate.e_score_correction_bias", "feed_forward.expert_bias", "mlp.expert_bias",
      },
    },
  },
}

-- A group is ranked by its best expert, or by its best two where the router has a bias.
local function within_best_groups(layer, ranks)
  local groups, used = layer.expert_groups, layer.groups_used
  if groups <= 1 or used >= groups then return ranks end
  local grid = ranks:reshape(groups, -1)
  local best = layer:has "exp_probs_b" and gather(grid, top_k(grid, 2)):sum() or grid:max()
  local is_kept = scatter(blocks.filled(groups, 0), top_k(best:flatten(), used),
    blocks.filled(used, 1))
  return where(is_kept:reshape(groups, 1), grid, -1e30):flatten()
end

---The experts whose scores plus a bias are largest, and their shares by the plain scores.
---@param layer Scope
---@param x Value
---@param choices Value? Experts that are chosen otherwise.
---@return Value choices
---@return Value shares
function mixture.choose(layer, x, choices)
  local has_bias = layer:has "exp_probs_b"
  local score = layer.scoring == 0 and (has_bias and sigmoid or softmax) or scorings[layer.scoring]
  assert(score, ("the expert gating function %d is not handled"):format(layer.scoring))
  local scores = score(layer.ffn_gate_inp(x, layer.expert_count))
  if not choices then
    -- Some GGUF files store it as a weight, and some as a row of a matrix.
    local bias = has_bias and (layer.exp_probs_b.bias or layer.exp_probs_b.weight):flatten()
    choices = top_k(within_best_groups(layer, bias and scores + bias or scores), layer.experts_used)
  end
  local shares = gather(scores, choices)
  if layer.normalises_shares then shares = shares / (shares:sum() + 1e-20) end
  return choices, shares * layer.share_scale
end

---A gated MLP in a layer without a router. Otherwise `choose`, `run`, and any shared expert.
---@param layer Scope
---@param x Value
---@return Value
function mixture.dense_or_chosen(layer, x)
  if not layer:has "ffn_gate_inp" then return blocks.gated_mlp(layer, x) end
  local routed = mixture.run(layer, x, mixture.choose(layer, x))
  return layer:has "ffn_down_shexp" and routed + blocks.gated_mlp(layer, x, "_shexp") or routed
end

---Runs the chosen experts, and sums their results by their shares.
---@param layer Scope
---@param x Value
---@param choices Value
---@param shares Value
---@param activation (fun(gate: Value, up: Value): Value)? By default, that of a gated MLP.
---@return Value
function mixture.run(layer, x, choices, shares, activation)
  local gate, up
  if layer:has "ffn_gate_up_exps" then
    gate, up = layer.ffn_gate_up_exps:map(views.half(0)), layer.ffn_gate_up_exps:map(views.half(1))
  else
    gate, up = layer.ffn_gate_exps, layer.ffn_up_exps
  end
  up:expect(layer.expert_count, up:size(1), x:size())
  return experts(x, {
    choices = choices, shares = shares, gate = gate, up = up, down = layer.ffn_down_exps,
    activation = activation or function(g, u) return blocks.activate(layer, g) * u end,
  })
end

---The experts with the largest logits, and their shares by a softmax: over the chosen where the
---layer `normalises_shares`, else over all.
---@param layer Scope
---@param x Value
---@return Value choices
---@return Value shares
function mixture.route(layer, x)
  local logits = layer.ffn_gate_inp(x, layer.expert_count)
  local choices = top_k(logits, layer.experts_used)
  if layer.normalises_shares then return choices, softmax(gather(logits, choices)) end
  return choices, gather(softmax(logits), choices)
end

---The usual block: `route`, then `run`.
---@param layer Scope
---@param x Value
---@return Value
function mixture.routed(layer, x)
  return mixture.run(layer, x, mixture.route(layer, x))
end

---An expert that every token uses, behind a gate of its own.
---@param layer Scope
---@param x Value
---@return Value
function mixture.gated_shared(layer, x)
  local gate = linear(x, layer.ffn_gate_inp_shexp:reshape(1, -1))
  return blocks.gated_mlp(layer, x, "_shexp") * sigmoid(gate)
end

return mixture
