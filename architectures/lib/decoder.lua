-- The family of transformer decoders: the settings that nearly all have, and Llama's tensor names.

-- A checkpoint with tied embeddings may store the table under either name, or both.
local function embedding_table(find, m, config)
  local rows = find("embed_tokens", "wte", "embed_in", "word_embeddings", "embeddings", "embedding")
    or config.tie_word_embeddings ~= false and find("lm_head", "embed_out") or nil
  return rows and rows:expect(m.vocabulary_size or rows:size(0), m.embedding_width)
end

local function head(find, m, config)
  local weight, bias = find("lm_head", "embed_out")
  assert(weight or config.tie_word_embeddings ~= false,
    "the embeddings are not tied, and the checkpoint lacks the tensor lm_head.weight")
  return weight or (bias and m.token_embd.weight), bias
end

---@type Family
return {
  settings = {
    stored_layers = setting.count("block_count", { "num_hidden_layers", "n_layer", "num_layers" }),
    -- A GGUF counts the layers that predict further tokens among its blocks.
    draft_layers = setting.integer("nextn_predict_layers", false, 0),
    -- A checkpoint stores them after those that it counts.
    uncounted_layers = setting.integer(false, "num_nextn_predict_layers", 0),
    layer_count = function(m) return m.stored_layers - m.draft_layers end,
    context_length = setting.count("context_length", { "max_position_embeddings", "n_positions" }),
    vocabulary_size = setting.count("vocab_size", "vocab_size", false),
    width = setting.count("embedding_length", { "hidden_size", "n_embd" }),
    embedding_width = function(m) return m.width end,
    ffn_width = setting.integer("feed_forward_length", "intermediate_size", false),
    activation = setting.text("myna.activation", { "hidden_act", "activation_function" }, "silu"),
    eps = setting.number("attention.layer_norm_rms_epsilon", "rms_norm_eps", 1e-6),

    heads = setting.count("attention.head_count", { "num_attention_heads", "n_head", "num_heads" }),
    kv_heads = setting.integer("attention.head_count_kv", "num_key_value_heads",
      function(m) return m.heads end),
    head_size = setting.count("attention.key_length", "head_dim",
      function(m) return m.width // m.heads end),
    value_size = setting.count("attention.value_length", "head_dim",
      function(m) return m.head_size end),
    attention_scale = function(layer) return layer.head_size ^ -0.5 end,
    attention_cap = 0,
    window = 0,
  },

  prefixes = {
    "model.", "transformer.", "model.language_model.", "language_model.model.", "language_model.",
  },
  layer_prefix = "layers.%d.",
  tensors = {
    token_embd = embedding_table,
    output_norm = "norm",
    output = head,
    classifier = { "score", gguf = "cls.output" },
    attn_norm = "input_layernorm",
    attn_qkv = "self_attn.qkv_proj",
    attn_q = "self_attn.q_proj",
    attn_k = "self_attn.k_proj",
    attn_v = "self_attn.v_proj",
    attn_output = "self_attn.o_proj",
    attn_q_norm = "self_attn.q_norm",
    attn_k_norm = "self_attn.k_norm",
    ffn_norm = "post_attention_layernorm",
    ffn_gate = "mlp.gate_proj",
    ffn_up = "mlp.up_proj",
    ffn_down = "mlp.down_proj",
  },

  skips = {
    -- Buffers that older versions of transformers saved, and a value head left by training.
    "*.inv_freq", "*.cos_cached", "*.sin_cached", "*.masked_bias", "*.causal_mask", "v_head.*",
    -- The parts of a model that see or hear.
    "*visual.*", "*vision_tower.*", "*vision_model.*", "*audio_tower.*", "*_projector.*",
    "*embed_vision.*", "*embed_audio.*", "*image_newline",
    "mtp.*", "model.mtp.*",
    function(m)
      local draft_blocks = {}
      for index = m.layer_count, m.stored_layers + m.uncounted_layers - 1 do
        table.insert(draft_blocks, ("blk.%d.*"):format(index))
        table.insert(draft_blocks, ("*layers.%d.*"):format(index))
      end
      return draft_blocks
    end,
  },
}
