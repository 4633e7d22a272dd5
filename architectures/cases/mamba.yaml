MambaForCausalLM:
  base: {state_size: 16}
  biased: {use_bias: true, use_conv_bias: false, time_step_rank: 5, tie_word_embeddings: false}
FalconMambaForCausalLM:
  base: {state_size: 16}
MambaModel: {like: MambaForCausalLM}
