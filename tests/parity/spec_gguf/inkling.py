"""Inkling, from a checkpoint that transformers saved."""

import numpy
from spec_gguf.writer import Conversion, base_keys

LAYER = {f"attn_{part}": f"self_attn.{part}_proj" for part in "qkvr"} | {
    "attn_norm": "input_layernorm",
    "attn_output": "self_attn.o_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_rel_proj": "self_attn.rel_logits_proj.proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate_inp": "mlp.gate",
    "ffn_down_exps": "mlp.experts.down_proj",
}
LAYER |= {f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")}
LAYER |= {f"ffn_{part}_shexp": f"mlp.shared_experts.{part}_proj" for part in ("gate", "up", "down")}
CONVOLUTIONS = {f"shortconv_{part}": f"self_attn.{part}_sconv.conv1d" for part in "kv"}
CONVOLUTIONS |= {f"shortconv_{part}": f"{part}_sconv.conv1d" for part in ("attn", "mlp")}


def convert(folder, output):
    model = Conversion(folder, "model.")
    c = model.config
    model.move({"token_embd_norm": "embed_tokens.embed_norm", "token_embd": "embed_tokens"})
    model.move({"output_norm": "norm", "output": "lm_head"})
    for index, kind in enumerate(c.mlp_layer_types):
        source, target = f"layers.{index}.", f"blk.{index}."
        model.move(LAYER, source, target)
        model.move(CONVOLUTIONS, source, target, numpy.squeeze)
        block = "mlp." if kind == "dense" else "mlp.gate."
        model.move({"ffn_gscale": block + "global_scale"}, source, target)
        if kind != "dense":
            bias = model.stored.pop(source + "mlp.gate.e_score_correction_bias")
            gate, up = numpy.split(model.stored.pop(source + "mlp.experts.gate_up_proj"), 2, 1)
            parts = {
                "exp_probs_b.bias": bias,
                "ffn_gate_exps.weight": gate,
                "ffn_up_exps.weight": up,
            }
            model.tensors |= {target + name: tensor for name, tensor in parts.items()}
    slides = [kind == "hybrid_sliding" for kind in c.layer_types]
    kv_heads = [c.swa_num_key_value_heads if own else c.num_key_value_heads for own in slides]
    keys = base_keys(c.num_hidden_layers, c.hidden_size, c.intermediate_size, c.num_attention_heads)
    keys |= {name: model.stated[name] for name in ("d_rel", "rel_extent", "unpadded_vocab_size")}
    keys |= {name: model.stated[name] for name in ("log_scaling_n_floor", "log_scaling_alpha")}
    keys |= {
        "attention.head_count_kv": kv_heads,
        "attention.key_length": c.head_dim,
        "attention.layer_norm_rms_epsilon": c.rms_norm_eps,
        "attention.sliding_window": c.sliding_window_size,
        "attention.sliding_window_pattern": slides,
        "rel_extent_swa": c.sliding_window_size,
        "shortconv_kernel": c.conv_kernel_size,
        "dense_block_count": c.mlp_layer_types.count("dense"),
        "logit_scale_denom": c.logits_mup_width_multiplier,
        "expert_count": c.n_routed_experts,
        "expert_used_count": c.num_experts_per_tok,
        "expert_shared_count": c.n_shared_experts,
        "expert_feed_forward_length": c.moe_intermediate_size,
        "expert_weights_scale": c.route_scale,
    }
    model.write(output, "inkling", keys)
