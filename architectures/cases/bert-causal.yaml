BertLMHeadModel:
  base: {intermediate_size: 48, is_decoder: true, gguf: false}
  untied: {tie_word_embeddings: false, hidden_act: relu}
RobertaForCausalLM:
  base: {intermediate_size: 48, is_decoder: true, pad_token_id: 1, type_vocab_size: 1, gguf: false}
XLMRobertaForCausalLM: {like: RobertaForCausalLM}
CamembertForCausalLM: {like: RobertaForCausalLM}
BertForCausalLM: {like: BertLMHeadModel}
