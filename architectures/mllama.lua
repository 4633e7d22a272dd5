-- The language model of Llama 3.2 Vision: Llama, passing over the layers that attend to an image.
local blocks, decoder = require "blocks", require "decoder"
local rotary, self_attention = require "rotary", require "self_attention"

local function image_tensors(m)
  local patterns = {}
  for _, index in ipairs(m.image_layers) do
    table.insert(patterns, ("*layers.%d.*"):format(index))
  end
  return patterns
end

local function attends_to_image(layer)
  for _, index in ipairs(layer.image_layers) do
    if index == layer.index then return true end
  end
  return false
end

return architecture {
  name = "mllama",
  classes = { "MllamaForCausalLM", "MllamaForConditionalGeneration" },
  extends = { decoder, rotary.full },
  settings = {
    image_layers = setting.list("attention.cross_attention_layers", "cross_attention_layers"),
  },
  defaults = { eps = 1e-5, rope_base = 500000 },
  -- It has rows for eight tokens that are read and never written.
  tensors = { token_embd = "embed_tokens" },
  skips = { image_tensors },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      if not attends_to_image(layer) then
        x = x + self_attention.plain(layer, rms_norm(x, layer.attn_norm, m.eps))
        x = x + blocks.gated_mlp(layer, rms_norm(x, layer.ffn_norm, m.eps))
      end
    end
    x = rms_norm(x, m.output_norm, m.eps)
    return m:embeds_with(x) and x or m.output(x)
  end,
}
