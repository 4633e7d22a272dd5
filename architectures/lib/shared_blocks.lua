-- Zamba's plan: every layer has a Mamba mixer, and a hybrid layer first runs one of a few
-- transformer blocks, whose weights the first hybrid layers hold for all.
local blocks, state_space = require "blocks", require "state_space"

local shared_blocks = {}

local function hybrid_layers(m)
  local layers = {}
  for index = 0, m.layer_count - 1 do
    if m:layer(index):has "ssm_mix" then table.insert(layers, m:layer(index)) end
  end
  return layers
end

---@param layer Scope A hybrid one.
---@return Scope # The layer that holds its block.
---@return integer # How many hybrid layers come before it.
function shared_blocks.holder(layer)
  local hybrids, turn, count = hybrid_layers(layer.model), 0, 0
  while hybrids[turn + 1].index ~= layer.index do turn = turn + 1 end
  while hybrids[count + 1] and hybrids[count + 1]:has "attn_output" do count = count + 1 end
  return hybrids[turn % math.max(count, 1) + 1], turn
end

---@param layer Scope
---@return fun(name: string): Weights # The layer's own weights of that name, or else the shared.
function shared_blocks.weights(layer)
  local holder = shared_blocks.holder(layer)
  return function(name) return (layer:has(name) and layer or holder)[name] end
end

---@param block string What the checkpoint calls the shared block, as "shared_transformer.".
---@return Family
function shared_blocks.family(block)
  return {
    extends = { state_space.attending_with "ssm_mix" },
    settings = { attention_scale = function(layer) return (layer.head_size / 2) ^ -0.5 end },
    defaults = {
      activation = "gelu", eps = 1e-5, head_size = function(m) return 2 * m.width // m.heads end,
    },
    tensors = {
      output_norm = "final_layernorm",
      attn_norm = { "input_layernorm", "mamba_decoder.input_layernorm" },
      ssm_mix = "linear",
      post_attention_norm = block .. "input_layernorm",
      attn_q = block .. "self_attn.q_proj",
      attn_k = block .. "self_attn.k_proj",
      attn_v = block .. "self_attn.v_proj",
      attn_output = block .. "self_attn.o_proj",
      ffn_norm = block .. "pre_ff_layernorm",
      ffn_down = block .. "feed_forward.down_proj",
    },
  }
end

---@param transformer_block fun(layer: Scope, x: Value): Value Reads the state and the embedding.
---@param mixer fun(layer: Scope, x: Value): Value
---@return fun(m: Scope, tokens: Value): Value
function shared_blocks.forward(transformer_block, mixer)
  return function(m, tokens)
    local embedding = embed(m.token_embd, tokens)
    local x = embedding
    for layer in m:layers() do
      local input = x
      if layer.kv_heads > 0 then
        input = x + layer.ssm_mix(transformer_block(layer, concat { x, embedding }))
      end
      x = x + mixer(layer, rms_norm(input, layer.attn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end
end

return shared_blocks
