-- BERT, RoBERTa and XLM-R: encoders that embed texts or, with a classifier, score pairs of them.
local bert_layers = require "bert_layers"

local is_causal = "it is causal, and bert reads both ways"

return architecture {
  name = "bert",
  classes = {
    "BertModel", "BertForMaskedLM", "BertForSequenceClassification",
    "RobertaModel", "RobertaForMaskedLM", "RobertaForSequenceClassification",
    "XLMRobertaModel", "XLMRobertaForMaskedLM", "XLMRobertaForSequenceClassification",
    "CamembertModel",
  },
  look_alikes = {
    BertForCausalLM = is_causal, BertLMHeadModel = is_causal, RobertaForCausalLM = is_causal,
    MPNetModel = "it adds a learned bias by distance",
  },
  extends = { bert_layers.family },
  is_encoder = true,
  settings = { is_causal = setting.flag("attention.causal", function() return false end, false) },
  requires = { is_decoder = false, lora_adaptations = false },
  tensors = {
    pooler = { "classifier.dense", "pooler.dense", gguf = "cls" },
    classifier = { "classifier.out_proj", "classifier", gguf = "cls.output" },
  },
  skips = { "cls.predictions.*" },

  forward = function(m, tokens) return bert_layers.states(m, tokens, bert_layers.both_ways) end,
  score = function(m, first)
    return m.classifier(m:has "pooler" and tanh(m.pooler(first)) or first)
  end,
}
