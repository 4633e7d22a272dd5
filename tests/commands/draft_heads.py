"""Tiny checkpoints with a multi-token-prediction head, in each published layout."""

import numpy as np
from server_models import attention_shapes, write_model

WIDTH = 64
LATENT_SHAPES = {
    f"self_attn.{name}.weight": shape
    for name, shape in {
        "q_proj": (48, WIDTH),
        "kv_a_proj_with_mqa": (40, WIDTH),
        "kv_a_layernorm": (32,),
        "kv_b_proj": (64, 32),
        "o_proj": (WIDTH, 32),
    }.items()
}
LATER_LAYER = {
    "block": "model.layers.1.",
    "names": ["enorm", "hnorm", "eh_proj", "shared_head.norm"],
    "prefix": "model.layers.1.",
    "unit": 1,
}
EXPERTS = {"first_k_dense_replace": 2, "n_routed_experts": 2, "num_experts_per_tok": 1}
FAMILIES = {
    "qwen35": {
        "mixer": attention_shapes(WIDTH, True),
        "block": "mtp.layers.0.",
        "names": ["pre_fc_norm_embedding", "pre_fc_norm_hidden", "fc", "norm"],
        "prefix": "mtp.",
        "unit": 0,  # Its norms store their weights less one.
        "config": {
            "architectures": ["Qwen3_5ForCausalLM"],
            "model_type": "qwen3_5_text",
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 2,
            "linear_key_head_dim": 32,
            "linear_value_head_dim": 32,
            "linear_conv_kernel_dim": 4,
        },
    },
    "deepseek2": LATER_LAYER
    | {
        "mixer": LATENT_SHAPES,
        "config": EXPERTS
        | {
            "architectures": ["DeepseekV3ForCausalLM"],
            "model_type": "deepseek_v3",
            "num_nextn_predict_layers": 1,
            "kv_lora_rank": 32,
            "qk_rope_head_dim": 8,
            "qk_nope_head_dim": 16,
            "v_head_dim": 16,
        },
    },
    "glm4moe": LATER_LAYER
    | {
        "mixer": attention_shapes(WIDTH, False),
        "config": EXPERTS
        | {
            "architectures": ["Glm4MoeForCausalLM"],
            "model_type": "glm4_moe",
            "num_nextn_predict_layers": 1,
        },
    },
}


def write_with_head(folder, family, weights, projection):
    """The head's block and last norm are copies of those of the model, which has one layer."""
    token_norm, state_norm, joiner, last_norm = (
        f"{family['prefix']}{name}.weight" for name in family["names"]
    )
    head = {
        name.replace("model.layers.0.", family["block"]): tensor
        for name, tensor in weights.items()
        if name.startswith("model.layers.0.")
    }
    head[token_norm] = head[state_norm] = np.full(WIDTH, family["unit"])
    head |= {joiner: projection, last_norm: weights["model.norm.weight"]}
    write_model(folder, weights | head, num_hidden_layers=1, **family["config"])
    return folder
