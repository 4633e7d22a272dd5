-- What the generations of Gemma share.
local blocks, configs, decoder = require "blocks", require "configs", require "decoder"
local residual, rotary, views = require "residual", require "rotary", require "views"

local gemma_parts = {}

---From Gemma 2 on.
---@type Family
gemma_parts.family = {
  extends = { decoder, rotary.full, residual.outer_norms },
  settings = {
    activation = setting.text("myna.activation", "hidden_activation", "gelu_pytorch_tanh"),
    logit_cap = setting.number("final_logit_softcapping", "final_logit_softcapping", 0),
  },
  defaults = { heads = 8, kv_heads = 4 },
  ignores = { "hidden_act" },
}

---Up to Gemma 3, each norm multiplies by 1 + its weight.
---@param names table<string, string> The checkpoint's name for each norm.
---@return Family
function gemma_parts.norms_plus_one(names)
  local tensors = {}
  for name, stored in pairs(names) do tensors[name] = { stored, view = views.plus_one } end
  return { tensors = tensors }
end

---The norms of Gemma 2 and 3.
---@type Family
gemma_parts.sandwich_plus_one = gemma_parts.norms_plus_one {
  attn_norm = "input_layernorm",
  post_attention_norm = "post_attention_layernorm",
  ffn_norm = "pre_feedforward_layernorm",
  post_ffw_norm = "post_feedforward_layernorm",
  output_norm = "norm",
}

---The number by whose root the scores are divided. A GGUF lacks it, but it is the size of a head
---in every model but the 27B, which its depth reveals.
---@param layers_of_27b integer
---@return Family
function gemma_parts.score_divisor(layers_of_27b)
  local function usual(m)
    return m.layer_count == layers_of_27b and m.width / m.heads or m.head_size
  end
  return {
    settings = {
      score_divisor =
        setting.number("myna.score_divisor", configs.or_else("query_pre_attn_scalar", 256), usual),
      attention_scale = function(layer) return layer.score_divisor ^ -0.5 end,
    },
    defaults = { head_size = 256 },
  }
end

---@param m Scope
---@param tokens Value
---@return Value
function gemma_parts.embed(m, tokens) return embed(m.token_embd, tokens) * m.width ^ 0.5 end

---@param m Scope
---@param x Value
---@return Value # The capped logits.
function gemma_parts.head(m, x)
  return blocks.soft_cap(blocks.head(m, rms_norm(x, m.output_norm, m.eps)), m.logit_cap)
end

---The whole of Gemma 2 or 3.
---@param attend Branch
---@return Forward
function gemma_parts.forward(attend)
  return function(m, tokens)
    local x = gemma_parts.embed(m, tokens)
    for layer in m:layers() do x = residual.sandwich(layer, x, attend, blocks.gated_mlp) end
    return gemma_parts.head(m, x)
  end
end

return gemma_parts
