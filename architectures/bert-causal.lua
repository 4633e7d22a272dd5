-- BERT's and RoBERTa's layers as a causal language model.
local bert_layers, blocks = require "bert_layers", require "blocks"

local function head(find, m)
  local weight, bias = find("cls.predictions.decoder", "lm_head.decoder")
  return weight or m.token_embd.weight, bias or find("cls.predictions.bias", "lm_head.bias")
end

local function checked_to_be_causal(config)
  assert(config.is_decoder, "config.json does not set is_decoder, so the model reads both ways")
  return true
end

return architecture {
  name = "bert-causal",
  classes = {
    "BertLMHeadModel", "BertForCausalLM", "RobertaForCausalLM", "XLMRobertaForCausalLM",
    "CamembertForCausalLM",
  },
  extends = { bert_layers.family },
  settings = {
    is_causal = setting.flag("attention.causal", checked_to_be_causal, true),
    head_is_gelu = setting.flag("myna.head_is_gelu",
      function(config) return config.model_type ~= "bert" end, false),
  },
  tensors = {
    output_dense = { "cls.predictions.transform.dense", "lm_head.dense" },
    output_norm = { "cls.predictions.transform.LayerNorm", "lm_head.layer_norm", biased = true },
    output = head,
  },
  skips = { "cls.predictions.bias", "lm_head.bias" },

  forward = function(m, tokens)
    local x = m.output_dense(bert_layers.states(m, tokens, blocks.attend))
    x = m.head_is_gelu and gelu(x) or blocks.activate(m, x)
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
