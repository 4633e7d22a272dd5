FalconForCausalLM:
  base: {num_kv_heads: 1}
  new: {new_decoder_architecture: true, num_kv_heads: 2}
  one_norm: {new_decoder_architecture: true, num_ln_in_parallel_attn: 1}
  serial: {multi_query: false, num_kv_heads: 4, parallel_attn: false, bias: true, gguf: false}
RWForCausalLM:
  like: FalconForCausalLM
  base: {new_decoder_architecture: true, num_kv_heads: 2, then_set: {n_head_kv: 2}}
