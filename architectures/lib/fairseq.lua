-- The layers of BART and of the other models that came from fairseq. They differ only in how they
-- mark positions and where they put their norms.
local blocks, decoder, sinusoids = require "blocks", require "decoder", require "sinusoids"

local fairseq = {}

local function learned(first_row)
  return function(m, rows)
    assert(m[rows]:size(0) >= m.context_length + first_row,
      "the table of positions has fewer rows than the context")
    return lookup(m[rows], positions() + first_row):flatten()
  end
end

local function stored_or_computed(m, rows)
  return m:has(rows) and learned(0)(m, rows) or sinusoids.at(positions(), m.width, m.width // 2)
end

local function computed(m) return sinusoids.at(positions() + 2, m.width, m.width // 2 - 1) end

-- By model_type. A model with its norms before each branch has one more at the end.
local plans = {
  bart = { positions = learned(2), normalises_embedding = true },
  mbart = { positions = learned(2), normalises_embedding = true, normalises_first = true },
  marian = { positions = stored_or_computed },
  pegasus = { positions = stored_or_computed, normalises_first = true },
  blenderbot = { positions = learned(0), normalises_first = true },
  whisper = { positions = learned(0), normalises_first = true },
  biogpt = { positions = learned(2), normalises_first = true, scales = true },
  m2m_100 = { positions = computed, normalises_first = true, scales = true },
  xglm = { positions = computed, normalises_first = true, scales = true },
}

local function decoder_table(find, _, config)
  if config.tie_word_embeddings == false or config.share_encoder_decoder_embeddings == false then
    return find("embed_tokens", "shared")
  end
  return find("shared", "embed_tokens", "encoder.embed_tokens", "lm_head", "output_projection")
end

local function head(find, m, config)
  local bias = find "final_logits_bias"
  if config.tie_word_embeddings ~= false then
    return bias and m.token_embd.weight, bias and bias:flatten()
  end
  return assert(find("lm_head", "output_projection", "proj_out"),
    "the embeddings are not tied, and the checkpoint lacks the tensor lm_head.weight"),
    bias and bias:flatten()
end

---@type Family
fairseq.family = {
  extends = { decoder },
  settings = {
    kind = setting.text("myna.kind", "model_type", "bart"),
    plan = function(m)
      return assert(plans[m.kind], ("the model_type '%s' is not handled"):format(m.kind))
    end,
    stored_layers =
      setting.count("block_count", { "decoder_layers", "num_layers", "num_hidden_layers" }),
    context_length =
      setting.count("context_length", { "max_target_positions", "max_position_embeddings" }),
    context_is_fixed = true,
    width = setting.count("embedding_length", { "d_model", "hidden_size" }),
    heads = setting.count("attention.head_count",
      { "decoder_attention_heads", "attention_heads", "num_attention_heads" }),
    scales_embedding = setting.flag("myna.scales_embedding", "scale_embedding",
      function(m) return m.plan.scales or false end),
    eps = 1e-5,
  },
  defaults = { activation = "gelu" },
  prefixes = { "model.decoder.", "decoder.", "biogpt." },
  tensors = {
    token_embd = decoder_table,
    position_embd = "embed_positions",
    token_embd_norm = "layernorm_embedding",
    output_norm = "layer_norm",
    output = head,
    attn_norm = "self_attn_layer_norm",
    attn_output = "self_attn.out_proj",
    ffn_norm = "final_layer_norm",
    ffn_up = "fc1",
    ffn_down = "fc2",
  },
  -- Further copies of the embedding table, and fairseq's buffers.
  skips = {
    "*shared.weight", "*embed_tokens.weight", "lm_head.weight", "output_projection.weight",
    "proj_out.weight", "*.version", "*embed_positions.weights", "*._float_tensor",
  },
}

---@param m Scope
---@param rows Value The tokens' rows of an embedding table.
---@param stack string What the names of the stack's tensors begin with: "" for the decoder.
---@return Value # What the first layer reads.
function fairseq.start(m, rows, stack)
  local x = (m.scales_embedding and rows * m.width ^ 0.5 or rows)
    + m.plan.positions(m, stack .. "position_embd")
  if not m.plan.normalises_embedding then return x end
  return layer_norm(x, m[stack .. "token_embd_norm"], m.eps)
end

---@param m Scope
---@param x Value What the last layer gives.
---@param stack string
---@return Value
function fairseq.finish(m, x, stack)
  return m.plan.normalises_first and layer_norm(x, m[stack .. "output_norm"], m.eps) or x
end

---Adds a branch to the state, with the named norm before the branch or after the sum.
---@param layer Scope
---@param x Value
---@param norm string
---@param branch Branch
---@return Value
function fairseq.add(layer, x, norm, branch)
  if layer.plan.normalises_first then
    return x + branch(layer, layer_norm(x, layer[norm], layer.eps))
  end
  return layer_norm(x + branch(layer, x), layer[norm], layer.eps)
end

local function attend(layer, x)
  return layer.attn_output(blocks.attend(layer, blocks.qkv(layer, x)))
end

---@param attend_to_source Branch? Absent where there is no encoder.
---@return Forward
function fairseq.decoder(attend_to_source)
  return function(m, tokens)
    local x = fairseq.start(m, embed(m.token_embd, tokens), "")
    for layer in m:layers() do
      x = fairseq.add(layer, x, "attn_norm", attend)
      if attend_to_source then x = fairseq.add(layer, x, "cross_attn_norm", attend_to_source) end
      x = fairseq.add(layer, x, "ffn_norm", blocks.mlp)
    end
    return blocks.head(m, fairseq.finish(m, x, ""))
  end
end

return fairseq
