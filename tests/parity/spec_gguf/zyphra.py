"""Zamba, Zamba2, BlackMamba and ZAYA1."""

import functools
import math

import numpy
from spec_gguf.writer import Conversion, base_keys

RMS_EPSILON = {"attention.layer_norm_rms_epsilon": 1e-5}
SHARED = {
    "post_attention_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "pre_ff_layernorm",
    "ffn_down": "feed_forward.down_proj",
}
ADAPTED = {"ffn_up": "feed_forward.gate_up_proj"} | {
    f"attn_{part}": f"self_attn.linear_{part}" for part in "qkv"
}


def move_mixer(model, source, target):
    names = {"ssm_in": "in_proj", "ssm_out": "out_proj", "ssm_x": "x_proj", "ssm_dt": "dt_proj"}
    model.move(names, source, target)
    model.move({"ssm_conv1d": "conv1d"}, source, target, numpy.squeeze)
    model.tensors[target + "ssm_a"] = -numpy.exp(model.stored.pop(source + "A_log"))
    model.tensors[target + "ssm_d"] = model.stored.pop(source + "D")


def scan_keys(taps, inner, state, rank, groups):
    names = ("conv_kernel", "inner_size", "state_size", "time_step_rank", "group_count")
    values = (taps, inner, state, rank, groups)
    return {f"ssm.{name}": value for name, value in zip(names, values, strict=True)}


def move_zamba_layers(model):
    """Gives the hybrid layers, the source and target of each mixer, and the keys of both Zambas."""
    c, mixers = model.config, []
    model.move({"token_embd": "embed_tokens", "output_norm": "final_layernorm"})
    hybrids = [index for index, kind in enumerate(c.layers_block_type) if kind == "hybrid"]
    for index in range(c.num_hidden_layers):
        source = f"layers.{index}." + ("mamba_decoder." if index in hybrids else "")
        model.move({"attn_norm": "input_layernorm"}, source, f"blk.{index}.")
        model.move({"ssm_mix": "linear"}, f"layers.{index}.", f"blk.{index}.")
        mixers.append((source + "mamba.", f"blk.{index}."))
        move_mixer(model, *mixers[-1])
    heads, size = c.num_attention_heads, 2 * c.hidden_size // c.num_attention_heads
    keys = base_keys(c.num_hidden_layers, c.hidden_size, c.intermediate_size, heads) | RMS_EPSILON
    keys["attention.head_count_kv"] = [heads * (i in hybrids) for i in range(c.num_hidden_layers)]
    keys |= {"attention.key_length": size, "attention.value_length": size}
    keys["rope.dimension_count"] = size if getattr(c, "use_mem_rope", False) else 0
    return hybrids, mixers, keys


def zamba(folder, output):
    model = Conversion(folder, "model.")
    c = model.config
    hybrids, mixers, keys = move_zamba_layers(model)
    for source, target in mixers:
        model.move({"ssm_x": "x_proj_weight", "ssm_dt": "dt_proj_weight"}, source, target)
        model.tensors[target + "ssm_dt.bias"] = model.stored.pop(source + "dt_proj_bias")
        rows = model.tensors[target + "ssm_in.weight"]
        model.tensors[target + "ssm_in.weight"] = numpy.concatenate([rows[0::2], rows[1::2]])
    names = SHARED | {"ffn_gate": "feed_forward.gate_proj", "ffn_up": "feed_forward.up_proj"}
    model.move(names, f"layers.{hybrids[0]}.shared_transf.", f"blk.{hybrids[0]}.")
    keys |= scan_keys(4, 2 * c.hidden_size, c.mamba_d_state, c.mamba_dt_rank, c.n_mamba_heads)
    model.write(output, "zamba", keys)


def zamba2(folder, output, repeats_all):
    model = Conversion(folder, "model.")
    c, stored = model.config, model.stored
    hybrids, mixers, keys = move_zamba_layers(model)
    for source, target in mixers:
        model.tensors[target + "ssm_dt.bias"] = stored.pop(source + "dt_bias")
        scale = stored.pop(source + "norm.weight")
        model.tensors[target + "ssm_norm.weight"] = scale.reshape(c.mamba_ngroups, -1)
        for name in ("ssm_a", "ssm_d"):
            model.tensors[target + name] = model.tensors[target + name][:, None]
    for turn, index in enumerate(hybrids):
        block = f"layers.{hybrids[turn % c.num_mem_blocks]}.shared_transformer."
        for new, old in (SHARED | {"ffn_up": ADAPTED["ffn_up"]}).items():
            weight, adapter = (
                stored[f"{block}{old}.weight"],
                f"{block}{ADAPTED.get(new)}_adapter_list",
            )
            is_adapted = f"{adapter}.{turn}.0.weight" in stored
            if is_adapted:
                weight = (
                    weight
                    + stored[f"{adapter}.{turn}.1.weight"] @ stored[f"{adapter}.{turn}.0.weight"]
                )
            if repeats_all or is_adapted or turn < c.num_mem_blocks:
                model.tensors[f"blk.{index}.{new}.weight"] = weight
    model.stored = {name: tensor for name, tensor in stored.items() if "shared_" not in name}
    keys |= scan_keys(4, 2 * c.hidden_size, c.mamba_d_state, c.n_mamba_heads, c.mamba_ngroups)
    model.write(output, "zamba2", keys)


zamba2_merged = functools.partial(zamba2, repeats_all=True)
zamba2_partly_shared = functools.partial(zamba2, repeats_all=False)


def blackmamba(folder, output):
    model = Conversion(folder, "decoder.")
    c = model.config
    model.move({"token_embd": "embedding.word_embeddings", "output_norm": "final_layernorm"})
    count, inner = int(c.mamba_moe_layers[1]), c.ffn_hidden_size // 2
    for index, kind in enumerate(c.mamba_moe_layers):
        source, target = f"layers.{index}.", f"blk.{index}."
        model.move({"attn_norm": "norm", "ffn_gate_inp": "mixer.router"}, source, target)
        if kind == "r":
            move_mixer(model, source + "mixer.", target)
            continue
        both = model.stack(source + "mixer.local_experts.{}.linear_fc1.weight", count)
        down = model.stack(source + "mixer.local_experts.{}.linear_fc2.weight", count)
        for name, stack in (("gate", both[:, :inner]), ("up", both[:, inner:]), ("down", down)):
            model.tensors[f"{target}ffn_{name}_exps.weight"] = stack
    widths = [0 if kind == "r" else inner for kind in c.mamba_moe_layers]
    keys = base_keys(c.num_layers, c.hidden_size, widths, 0) | RMS_EPSILON
    keys |= scan_keys(4, 2 * c.hidden_size, c.state_size, math.ceil(c.hidden_size / 16), 0)
    keys |= {"expert_count": count, "expert_used_count": 1, "expert_feed_forward_length": inner}
    model.write(output, "blackmamba", keys | {"attention.layer_norm_epsilon": 1e-5})


ZAYA = {
    "attn_norm": "input_layernorm",
    "post_attention_norm": "post_attention_layernorm",
    "attn_q": "self_attn.qkv_proj.q_proj",
    "attn_k": "self_attn.qkv_proj.k_proj",
    "attn_output": "self_attn.o_proj",
    "cca_val_proj1": "self_attn.qkv_proj.v_proj_current",
    "cca_val_proj2": "self_attn.qkv_proj.v_proj_delayed",
    "cca_k_scale": "self_attn.qk_norm.temp",
    "ffn_gate_inp": "mlp.gate.down_proj",
    "zaya_router_eda": "mlp.gate.router_states_scale",
    "zaya_router_biases": "mlp.gate.balancing_biases",
    "ffn_norm": "mlp.gate.router_mlp.norm",
    "ffn_gate": "mlp.gate.router_mlp.fc1",
    "zaya_router_mlp2": "mlp.gate.router_mlp.fc2",
    "zaya_router_mlp4": "mlp.gate.router_mlp.out_proj",
    "ffn_gate_up_exps": "mlp.experts.gate_up_proj",
    "ffn_down_exps": "mlp.experts.down_proj",
}


def zaya(folder, output):
    model = Conversion(folder, "model.")
    c = model.config

    def move_affine(new, old):
        model.tensors[f"{new}.weight"] = model.stored.pop(f"{old}_scale")
        model.tensors[f"{new}.bias"] = model.stored.pop(f"{old}_bias")

    def taps_first(tensor):
        return tensor.transpose(2, 0, 1) if tensor.ndim == 3 else tensor

    model.move({"token_embd": "embed_tokens", "output_norm": "norm"})
    move_affine("input_hidden_states_scale", "input_hidden_states")
    for index in range(c.num_hidden_layers):
        source, target = f"layers.{index}.", f"blk.{index}."
        model.move(ZAYA, source, target)
        convolution = source + "self_attn.qkv_proj.conv_qk_"
        model.move({"ssm_conv1d": "depthwise"}, convolution, target, numpy.squeeze)
        model.move({"cca_conv_grp": "grouped"}, convolution, target, taps_first)
        for branch, suffix in (("attention", ""), ("mlp", "_mlp")):
            for new, old in (("hs", "hidden_states"), ("res", "residual")):
                move_affine(
                    f"{target}res_scale_{new}{suffix}",
                    f"{source}post_{branch}_residual_scale.{old}",
                )
    keys = base_keys(c.num_hidden_layers, c.hidden_size, c.moe_intermediate_size, 4) | RMS_EPSILON
    keys |= {"attention.head_count_kv": c.num_key_value_heads, "attention.key_length": c.head_dim}
    keys |= {"rope.dimension_count": c.head_dim // 2, "rope.freq_base": 5e6, "ssm.conv_kernel": 2}
    keys |= {"expert_count": c.num_experts, "expert_used_count": 1, "ssm.inner_size": 1}
    keys["expert_feed_forward_length"] = c.router_hidden_size
    if c.sliding_window:
        keys |= {"attention.sliding_window": c.sliding_window, "rope.freq_base_swa": 1e4}
        keys["attention.sliding_window_pattern"] = [kind != "hybrid" for kind in c.layer_types]
    model.write(output, "zaya", keys)
