-- Mixtures of experts: a family of settings and tensors, and the blocks that use them.
local blocks, views = require "blocks", require "views"

local mixture = {}

local function stack_of(find, count, pattern)
  local weights = {}
  for expert = 0, count - 1 do
    local weight = find(pattern:format(expert))
    if expert == 0 and not weight then return nil end
    assert(weight, ("the checkpoint lacks the tensor %s.weight"):format(pattern:format(expert)))
    weights[expert + 1] = weight:reshape(1, weight:size(0), weight:size(1))
  end
  return concat(weights, 0)
end

-- Checkpoints name the block in several ways, and store an expert at a time or all in one tensor.
local function stacked(name, mixtral_name, fused_names, half)
  return function(find, layer)
    for _, block in ipairs { "mlp.", "block_sparse_moe.", "feed_forward." } do
      local fused = find(block .. fused_names[1], block .. fused_names[2])
      if fused then return half and views.half(half)(fused) or fused end
      local stack = stack_of(find, layer.expert_count, block .. "experts.%d." .. name)
        or stack_of(find, layer.expert_count, block .. "experts.%d." .. mixtral_name)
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
      "block_sparse_moe.router", "feed_forward.gate",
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
