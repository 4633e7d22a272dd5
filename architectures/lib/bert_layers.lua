-- The layers of BERT, RoBERTa and XLM-R, which add each branch and then normalise.
local blocks, decoder = require "blocks", require "decoder"

local bert_layers = {}

local padded_types = { roberta = true, ["xlm-roberta"] = true, camembert = true }

-- RoBERTa's first position comes after the id of its padding token.
local function first_position(config)
  return padded_types[config.model_type] and (config.pad_token_id or 1) + 1 or 0
end

local function position_rows(find, m, config)
  local rows = find "embeddings.position_embeddings"
  return rows and rows:slice(0, first_position(config), m.context_length)
end

---@param name string
---@return TensorSource # Under its present names, or those of the first checkpoints.
function bert_layers.norm(name)
  return { name, name .. ".gamma", bias = name .. ".beta", biased = true }
end

---@type Family
bert_layers.family = {
  extends = { decoder },
  settings = {
    context_length = setting.count("context_length",
      function(config) return (config.max_position_embeddings or 512) - first_position(config) end),
    context_is_fixed = true,
    eps = setting.number("attention.layer_norm_epsilon", "layer_norm_eps", 1e-12),
  },
  defaults = { activation = "gelu" },
  requires = { position_embedding_type = "absolute" },
  prefixes = { "bert.", "roberta." },
  layer_prefix = "encoder.layer.%d.",
  tensors = {
    token_embd = "embeddings.word_embeddings",
    token_types = "embeddings.token_type_embeddings",
    position_embd = position_rows,
    token_embd_norm = bert_layers.norm "embeddings.LayerNorm",
    attn_q = "attention.self.query",
    attn_k = "attention.self.key",
    attn_v = "attention.self.value",
    attn_output = "attention.output.dense",
    attn_output_norm = bert_layers.norm "attention.output.LayerNorm",
    ffn_up = "intermediate.dense",
    ffn_down = "output.dense",
    layer_output_norm = bert_layers.norm "output.LayerNorm",
  },
  skips = { "*.position_ids", "*.token_type_ids", "*pooler.*", "cls.seq_relationship.*" },
}

---A token's row, plus that of the text of a pair in which it is.
---@param m Scope
---@param tokens Value
---@return Value
function bert_layers.typed_embedding(m, tokens)
  local types = m.token_types:reshape(-1, m.width)
  return embed(m.token_embd, tokens) + lookup(types, min(segments(), types:size(0) - 1)):flatten()
end

---Attends to the whole text. That is read in one step, so the layers can use one cache in turn.
---@type fun(layer: Scope, q: Value, k: Value, v: Value): Value
function bert_layers.both_ways(layer, q, k, v)
  return attention(q, layer.model:cache { exact = true }:append(k, v), { bidirectional = true })
end

---Each token's final state.
---@param m Scope
---@param tokens Value
---@param attend fun(layer: Scope, q: Value, k: Value, v: Value): Value
---@return Value
function bert_layers.states(m, tokens, attend)
  local x = bert_layers.typed_embedding(m, tokens) + blocks.position_rows(m)
  x = layer_norm(x, m.token_embd_norm, m.eps)
  for layer in m:layers() do
    x = x + layer.attn_output(attend(layer, blocks.qkv(layer, x)))
    x = layer_norm(x, layer.attn_output_norm, m.eps)
    x = layer_norm(x + blocks.mlp(layer, x), layer.layer_output_norm, m.eps)
  end
  return x
end

return bert_layers
