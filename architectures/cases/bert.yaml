BertModel:
  real_weights: [sentence-transformers/all-MiniLM-L6-v2]
  base: {intermediate_size: 48, gguf: false}
  mean:
    gguf: true
    files:
      modules.json: &modules
        - {path: "", type: sentence_transformers.models.Transformer}
        - {path: 1_Pooling, type: sentence_transformers.models.Pooling}
        - {path: 2_Normalize, type: sentence_transformers.models.Normalize}
      1_Pooling/config.json: {pooling_mode_cls_token: false, pooling_mode_mean_tokens: true}
BertForMaskedLM: {like: BertModel}
BertForSequenceClassification:
  real_weights: [cross-encoder/ms-marco-MiniLM-L6-v2]
  base: {intermediate_size: 48, num_labels: 1, gguf: false}
XLMRobertaModel:
  base:
    intermediate_size: 48
    pad_token_id: 1
    type_vocab_size: 1
    files:
      modules.json: *modules
      1_Pooling/config.json: {pooling_mode_cls_token: true, pooling_mode_mean_tokens: false}
XLMRobertaForSequenceClassification:
  base: {intermediate_size: 48, pad_token_id: 1, type_vocab_size: 1, num_labels: 1}
RobertaModel: {like: XLMRobertaModel}
RobertaForMaskedLM: {like: XLMRobertaModel}
RobertaForSequenceClassification: {like: XLMRobertaForSequenceClassification}
