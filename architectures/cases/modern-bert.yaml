ModernBertModel:
  base:
    num_hidden_layers: 4
    intermediate_size: 48
    local_attention: 16
    pad_token_id: 0
    bos_token_id: 1
    eos_token_id: 2
    cls_token_id: 1
    sep_token_id: 2
    files:
      modules.json:
        - {path: "", type: sentence_transformers.models.Transformer}
        - {path: 1_Pooling, type: sentence_transformers.models.Pooling}
        - {path: 2_Normalize, type: sentence_transformers.models.Normalize}
      1_Pooling/config.json: {pooling_mode_cls_token: false, pooling_mode_mean_tokens: true}
  bare: {files: {}, gguf: false}
ModernBertForMaskedLM: {like: ModernBertModel}
