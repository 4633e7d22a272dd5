DeepseekV41ForCausalLM:
  base:
    {reading: deepseek41, num_hidden_layers: 6, num_key_value_heads: 1, head_dim: 16,
     qk_rope_head_dim: 8, q_lora_rank: 24, o_groups: 2, o_lora_rank: 8, sliding_window: 12,
     compress_ratios: [0, 2, 2, 1, 1, 1], kv_source_layer_ids: [1, 3],
     index_source_layer_ids: [1, 3, 5], index_n_heads: 16, index_head_dim: 12, index_topk: 10,
     candidate_source_layer_id: 3, candidate_topk_blocks: 5, candidate_block_size: 4,
     moe_intermediate_size: 16, n_routed_experts: 4, num_experts_per_tok: 2, swiglu_limit: 1.0,
     rope_scaling: {type: yarn, factor: 8, original_max_position_embeddings: 64},
     engram_layer_ids: [1, 4], engram_max_ngram_size: 4, engram_n_heads: 2, engram_head_dim: 8,
     engram_vocab_size: 40, engram_pad_token_id: 2, engram_compressed_vocab_size: 96,
     gguf: [deepseek41.one_table, deepseek41.table_in_each_layer]}
  rounded_tables: {engram_head_dim: 64, gguf: [deepseek41.tables_of_bytes]}
  folded:
    vocab_size: 16
    engram_compressed_vocab_size: 10
    gguf: false
    vocabulary: &vocabulary
      {"<a>": 0, "<b>": 1, "<pad>": 2, "the": 3, "The": 4, " THE ": 5, "é": 6, "E": 7, " ": 8,
       "\n\t": 9, "a b": 10, "A \n B": 11, "ﬁ": 12, "fi": 13, "\u0301": 14, "ß": 15}
    files:
      tokenizer.json:
        {model: {type: BPE, vocab: *vocabulary, merges: []}, added_tokens: [], decoder: {type: Fuse}}
