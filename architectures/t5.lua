-- T5, Flan-T5 and mT5: an encoder and a decoder, whose scores get a learned bias by distance.
local blocks, decoder = require "blocks", require "decoder"

local encoder_stack = { gguf_prefix = "enc.blk.%d.", layer_prefix = "encoder.block.%d.layer." }
local decoder_stack = { gguf_prefix = "dec.blk.%d.", layer_prefix = "decoder.block.%d.layer." }

-- Half of the buckets are for single distances, and the rest widen by a constant factor.
local function bucket(distance, buckets, reach)
  local exact = buckets // 2
  if distance < exact then return distance end
  local share = math.log(distance / exact, reach / exact)
  return math.min(exact + math.floor(share * (buckets - exact) + 1e-6), buckets - 1)
end

-- The first layer of a stack holds the bias for all.
local function attention_options(m, stack, is_bidirectional)
  local origin = is_bidirectional and m.reach or 0
  local buckets = is_bidirectional and m.buckets // 2 or m.buckets
  local list = {}
  for distance = -origin, m.reach do
    table.insert(list, bucket(math.abs(distance), buckets, m.reach)
      + (distance < 0 and buckets or 0))
  end
  local bias = lookup(m:layer(0, stack).attn_rel_b:expect(m.buckets, m.heads), integers(list))
  return {
    scale = 1, bias = bias:transpose(), bias_origin = origin, bidirectional = is_bidirectional,
  }
end

local function self_attention(layer, x, cache, options)
  local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, layer.eps))
  return layer.attn_o(attention(q, cache:append(k, v), options))
end

local function feed_forward(layer, x)
  local mlp = layer:has "ffn_gate" and blocks.gated_mlp or blocks.mlp
  return mlp(layer, rms_norm(x, layer.ffn_norm, layer.eps))
end

local function source_cache(layer) return layer:cache { name = "source", source = true } end

local function encode(m, tokens)
  local options = attention_options(m, encoder_stack, true)
  local x = embed(m.token_embd, tokens)
  for layer in m:layers(encoder_stack, m.encoder_layers) do
    x = x + self_attention(layer, x, source_cache(layer), options)
    x = x + feed_forward(layer, x)
  end
  x = rms_norm(x, m.encoder_norm, m.eps)
  for layer in m:layers(decoder_stack) do
    local k, v = layer.cross_attn_k(x, m.heads, -1), layer.cross_attn_v(x, m.heads, -1)
    source_cache(layer):append(k, v)
  end
end

local function activation(config)
  local name = config.feed_forward_proj or config.model_type == "mt5" and "gated-gelu" or "relu"
  return name == "gated-gelu" and "gelu_new" or name:sub(1, 6) == "gated-" and name:sub(7) or name
end

local function scales_output(config)
  if config.scale_decoder_outputs ~= nil then return config.scale_decoder_outputs end
  return config.model_type ~= "mt5" and config.tie_word_embeddings ~= false
end

-- The MLP is the second part of an encoder's layer, and the third of a decoder's.
local function in_mlp(...)
  local names = {}
  for _, name in ipairs { ... } do
    for part = 1, 2 do table.insert(names, part .. ".DenseReluDense." .. name) end
  end
  return names
end

return architecture {
  name = "t5",
  classes = {
    "T5ForConditionalGeneration", "MT5ForConditionalGeneration", "T5WithLMHeadModel", "T5Model",
    "MT5Model",
  },
  look_alikes = { UMT5ForConditionalGeneration = "every layer of UMT5 has a bias of its own" },
  extends = { decoder },
  settings = {
    encoder_layers = setting.count("block_count", "num_layers"),
    stored_layers = setting.count("decoder_block_count", "num_decoder_layers",
      function(m) return m.encoder_layers end),
    width = setting.count("embedding_length", "d_model"),
    ffn_width = setting.count("feed_forward_length", "d_ff"),
    head_size = setting.count("attention.key_length", "d_kv"),
    value_size = setting.count("attention.value_length", "d_kv"),
    eps = setting.number({ "attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon" },
      "layer_norm_epsilon", 1e-6),
    buckets = setting.count("attention.relative_buckets_count", "relative_attention_num_buckets",
      32),
    reach = setting.count("myna.reach", "relative_attention_max_distance", 128),
    start_token = setting.integer("decoder_start_token_id", "decoder_start_token_id"),
    activation = setting.text("myna.activation", activation),
    scales_output = setting.flag("myna.scales_output", scales_output,
      function(m) return not m:has "output" end),
  },
  defaults = {
    context_length = 512, start_token = 0,
    activation = function(m)
      return m:layer(0, decoder_stack):has "ffn_gate" and "gelu_new" or "relu"
    end,
  },
  tensors = {
    token_embd = { "shared", "encoder.embed_tokens", "decoder.embed_tokens" },
    encoder_norm = { "encoder.final_layer_norm", gguf = "enc.output_norm" },
    output_norm = { "decoder.final_layer_norm", gguf = "dec.output_norm" },
    attn_norm = "0.layer_norm",
    attn_q = "0.SelfAttention.q",
    attn_k = "0.SelfAttention.k",
    attn_v = "0.SelfAttention.v",
    attn_o = "0.SelfAttention.o",
    attn_rel_b = "0.SelfAttention.relative_attention_bias",
    cross_attn_norm = "1.layer_norm",
    cross_attn_q = "1.EncDecAttention.q",
    cross_attn_k = "1.EncDecAttention.k",
    cross_attn_v = "1.EncDecAttention.v",
    cross_attn_o = "1.EncDecAttention.o",
    ffn_norm = { "2.layer_norm", "1.layer_norm" },
    ffn_gate = in_mlp "wi_0",
    ffn_up = in_mlp("wi", "wi_1"),
    ffn_down = in_mlp "wo",
  },
  skips = { "*coder.embed_tokens.weight", "*EncDecAttention.relative_*", "*.cross_attn_rel_b.*" },

  entries = { encode = encode },
  forward = function(m, tokens)
    local options = attention_options(m, decoder_stack, false)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers(decoder_stack) do
      x = x + self_attention(layer, x, layer:cache(), options)
      local q = layer.cross_attn_q(rms_norm(x, layer.cross_attn_norm, m.eps), m.heads, -1)
      x = x + layer.cross_attn_o(attention(q, source_cache(layer), { scale = 1, cross = true }))
      x = x + feed_forward(layer, x)
    end
    x = rms_norm(x, m.output_norm, m.eps)
    return blocks.head(m, m.scales_output and x * m.width ^ -0.5 or x)
  end,
}
