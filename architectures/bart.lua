-- BART, mBART, Marian, M2M100 (with NLLB), Pegasus and BlenderBot: an encoder and a decoder.
local blocks, configs, fairseq = require "blocks", require "configs", require "fairseq"

local encoder_stack = { gguf_prefix = "enc.blk.%d.", layer_prefix = "encoder.layers.%d." }

local function source_cache(layer) return layer:cache { name = "source", source = true } end

local function attend_both_ways(layer, x)
  local heads = layer.encoder_heads
  local q, k, v = layer.attn_q(x, heads, -1), layer.attn_k(x, heads, -1), layer.attn_v(x, heads, -1)
  return layer.attn_output(attention(q, source_cache(layer):append(k, v), { bidirectional = true }))
end

local function attend_to_source(layer, x)
  local q = layer.cross_attn_q(x, layer.heads, -1)
  return layer.cross_attn_o(attention(q, source_cache(layer), { cross = true }))
end

local function encode(m, tokens)
  local rows = m:has "encoder_token_embd" and m.encoder_token_embd or m.token_embd
  local x = fairseq.start(m, embed(rows, tokens), "encoder_")
  for layer in m:layers(encoder_stack, m.encoder_layers) do
    x = fairseq.add(layer, x, "attn_norm", attend_both_ways)
    x = fairseq.add(layer, x, "ffn_norm", blocks.mlp)
  end
  x = fairseq.finish(m, x, "encoder_")
  for layer in m:layers() do
    local k, v = layer.cross_attn_k(x, m.heads, -1), layer.cross_attn_v(x, m.heads, -1)
    source_cache(layer):append(k, v)
  end
end

local function own_table(find, _, config)
  if config.tie_word_embeddings == false or config.share_encoder_decoder_embeddings == false then
    return find "encoder.embed_tokens"
  end
end

-- BART's replies start with <s>, and those of the multilingual models with their language.
local function forced_token(config)
  local generation = config["generation_config.json"] or {}
  return generation.forced_bos_token_id or config.forced_bos_token_id
end

return architecture {
  name = "bart",
  classes = {
    "BartForConditionalGeneration", "MBartForConditionalGeneration", "MarianMTModel",
    "M2M100ForConditionalGeneration", "PegasusForConditionalGeneration",
    "BlenderbotForConditionalGeneration", "BartModel",
  },
  look_alikes = {
    BlenderbotSmallForConditionalGeneration = "its decoder normalises before it adds positions",
    LEDForConditionalGeneration = "its encoder attends within windows",
  },
  extends = { fairseq.family },
  settings = {
    encoder_layers = setting.count("encoder_block_count", "encoder_layers"),
    encoder_heads = setting.count("attention.encoder_head_count", "encoder_attention_heads"),
    start_token =
      setting.integer("decoder_start_token_id", { "decoder_start_token_id", "eos_token_id" }),
    forced_token = setting.integer("myna.forced_bos_token_id", forced_token, false),
    positions_follow_padding = configs.check(function(config)
      if config.model_type == "m2m_100" then configs.expect(config, "pad_token_id", 1) end
    end),
  },
  tensors = {
    encoder_token_embd = { make = own_table, gguf = "enc.token_embd" },
    encoder_position_embd = { "encoder.embed_positions", gguf = "enc.position_embd" },
    encoder_token_embd_norm = { "encoder.layernorm_embedding", gguf = "enc.token_embd_norm" },
    encoder_output_norm = { "encoder.layer_norm", gguf = "enc.output_norm" },
    cross_attn_norm = "encoder_attn_layer_norm",
    cross_attn_q = "encoder_attn.q_proj",
    cross_attn_k = "encoder_attn.k_proj",
    cross_attn_v = "encoder_attn.v_proj",
    cross_attn_o = "encoder_attn.out_proj",
  },

  entries = { encode = encode },
  forward = fairseq.decoder(attend_to_source),
}
