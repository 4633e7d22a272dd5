"""DeepSeek-V4.1, in its three dialects."""

import itertools
import json

import numpy
import torch
from readings.deepseek41 import hash_constants
from spec_gguf.writer import Conversion, base_keys

EXPERT = {"gate": "w1", "down": "w2", "up": "w3"}
LAYER = {
    "attn_norm": "attn_norm",
    "attn_q_a": "attn.wq_a",
    "attn_q_a_norm": "attn.q_norm",
    "attn_q_b": "attn.wq_b",
    "attn_kv": "attn.wkv",
    "attn_kv_a_norm": "attn.kv_norm",
    "attn_sinks": "attn.attn_sink",
    "attn_output_a": "attn.wo_a",
    "attn_output_b": "attn.wo_b",
    "attn_compressor_kv": "attn.compressor.wkv",
    "attn_compressor_gate": "attn.compressor.wgate",
    "attn_compressor_norm": "attn.compressor.norm",
    "indexer.attn_q_b": "attn.indexer.wq_b",
    "indexer.proj": "attn.indexer.weights_proj",
    "indexer.attn_k": "attn.indexer.wk",
    "indexer.k_norm": "attn.indexer.k_norm",
    "ffn_norm": "ffn_norm",
    "ffn_gate_inp": "ffn.gate",
    "engram_kv": "engram.wkv",
}
LAYER |= {f"ffn_{new}_shexp": f"ffn.shared_experts.{old}" for new, old in EXPERT.items()}
LAYER |= {f"hc_{a}_{b}": f"hc_{a}_{b}" for a in ("attn", "ffn") for b in ("fn", "base", "scale")}


def convert_common(folder):
    model = Conversion(folder)
    c = model.config
    model.move({"token_embd": "embed", "output_norm": "norm", "output": "head"})
    for index in range(c.num_hidden_layers):
        source, target = f"layers.{index}.", f"blk.{index}."
        model.tensors[target + "exp_probs_b.bias"] = model.stored.pop(source + "ffn.gate.bias")
        model.move(LAYER, source, target)
        for new, old in EXPERT.items():
            stack = model.stack(f"{source}ffn.experts.{{}}.{old}.weight", c.n_routed_experts)
            model.tensors[f"{target}ffn_{new}_exps.weight"] = stack
    keys = base_keys(c.num_hidden_layers, c.hidden_size, c.moe_intermediate_size, 4)
    attention = {
        "head_count_kv": 1,
        "key_length": c.head_dim,
        "layer_norm_rms_epsilon": 1e-20,
        "q_lora_rank": c.q_lora_rank,
        "sliding_window": c.sliding_window,
        "compress_ratios": c.compress_ratios,
        "compress_rope_freq_base": 160000.0,
        "output_group_count": c.o_groups,
        "output_lora_rank": c.o_lora_rank,
        "kv_source_layers": c.kv_source_layer_ids,
        "indexer.head_count": c.index_n_heads,
        "indexer.key_length": c.index_head_dim,
        "indexer.top_k": c.index_topk,
        "indexer.source_layers": c.index_source_layer_ids,
        "indexer.candidate_source_layer": c.candidate_source_layer_id,
        "indexer.candidate_top_k_blocks": c.candidate_topk_blocks,
        "indexer.candidate_block_size": c.candidate_block_size,
    }
    keys |= {f"attention.{key}": value for key, value in attention.items()}
    return model, keys | {
        "rope.dimension_count": c.qk_rope_head_dim,
        "rope.scaling.type": "yarn",
        "rope.scaling.factor": float(c.rope_scaling["factor"]),
        "rope.scaling.original_context_length": c.rope_scaling["original_max_position_embeddings"],
        "expert_count": c.n_routed_experts,
        "expert_used_count": c.num_experts_per_tok,
        "expert_weights_scale": 1.5,
        "hyper_connection.count": 4,
        "swiglu_clamp_exp": [c.swiglu_limit] * c.num_hidden_layers,
    }


def starts(sizes):
    return [0, *itertools.accumulate(sizes[:-1])]


def one_table(folder, output):
    model, keys = convert_common(folder)
    c, (token_map, hashing), tables = model.config, hash_constants(model.stated), []
    for index in hashing:
        tables.append(model.stored.pop(f"layers.{index}.engram.embed.weight"))
        query, key = (model.stored.pop(f"layers.{index}.engram.{name}_weight") for name in "qk")
        model.tensors[f"blk.{index}.engram_gate.weight"] = query * key
    model.tensors["per_layer_token_embd.weight"] = numpy.concatenate(tables)
    primes = [prime for own, _ in hashing.values() for prime in own]
    keys |= {
        "ple.layers": c.engram_layer_ids,
        "ple.ngram_size": c.engram_max_ngram_size,
        "ple.heads_per_ngram": c.engram_n_heads,
        "ple.layer_multipliers": [factor for _, own in hashing.values() for factor in own],
        "ple.head_offsets": starts(primes),
        "ple.head_vocab_sizes": primes,
        "embedding_length_per_layer_input": c.engram_head_dim,
        "engram.token_map": token_map,
        "engram.pad_token_id": c.engram_pad_token_id,
    }
    model.write(output, "deepseek41", keys)


def table_in_each_layer(folder, output):
    model, keys = convert_common(folder)
    c, (token_map, hashing) = model.config, hash_constants(model.stated)
    names = {"engram_embd": "embed", "engram_q": "q_weight", "engram_k": "k_weight"}
    for index in hashing:
        model.move(names, f"layers.{index}.engram.", f"blk.{index}.")
    keys |= {
        "engram.layer_ids": c.engram_layer_ids,
        "engram.head_count": c.engram_n_heads,
        "engram.key_length": c.engram_head_dim,
        "engram.max_ngram_size": c.engram_max_ngram_size,
        "engram.multipliers": [factor for _, own in hashing.values() for factor in own],
        "engram.primes": [prime for own, _ in hashing.values() for prime in own],
        "engram.offsets": [start for own, _ in hashing.values() for start in starts(own)],
        "engram.token_map": token_map,
        "engram.pad_id": c.engram_pad_token_id,
    }
    model.write(output, "deepseek41", keys)


def as_e4m3_rows(table):
    """The table must hold only what E4M3 times a power of two can."""
    groups = torch.from_numpy(table).view(len(table), -1, 32)
    exponents = groups.abs().amax(-1).log2().floor() - 7
    codes = (groups / 2 ** exponents[..., None]).to(torch.float8_e4m3fn)
    assert torch.equal(codes.float() * 2 ** exponents[..., None], groups)
    scales = (exponents + 127).to(torch.uint8)
    return torch.cat([codes.view(torch.uint8).flatten(1), scales], 1).view(torch.int8).numpy()


def tables_of_bytes(folder, output):
    """The dialect of ds4, whose keys are those of config.json."""
    model, _ = convert_common(folder)
    c, (token_map, hashing) = model.config, hash_constants(model.stated)
    for index in hashing:
        places = f"layers.{index}.engram.", f"blk.{index}."
        model.move({"engram_q_norm": "q_weight", "engram_k_norm": "k_weight"}, *places)
        model.move({"engram_embd": "embed"}, *places, as_e4m3_rows)
    others = ("engram_", "architectures", "rope_scaling", "pad_", "bos_", "eos_")
    keys = {key: value for key, value in model.stated.items() if not key.startswith(others)}
    keys |= {f"rope_scaling.{k}": float(v) for k, v in c.rope_scaling.items() if k != "type"}
    keys |= {
        "config": json.dumps(model.stated),
        "engram.encoding": "e4m3_e8m0_32_row264",
        "engram.layer_ids": c.engram_layer_ids,
        "engram.rows": [sum(own) for own, _ in hashing.values()],
        "engram.multipliers": [factor for _, own in hashing.values() for factor in own],
        "engram.primes": [prime for own, _ in hashing.values() for prime in own],
        "engram.token_map": token_map,
        "engram.pad_id": token_map[c.engram_pad_token_id],
    }
    model.write(output, "deepseek41", keys)
