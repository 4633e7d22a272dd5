"""The first Qwen, EXAONE 3, InternLM2 and MiniCPM. Each is Llama with other tensor names or fixed
scales, and comes with code of its own."""

import torch
from readings.parts import Reading, frequencies, rms
from readings.plamo3 import turned

ROLES = "embedding last_norm head layer first_norm q k v o second_norm gate up down"
# Where the same name serves for q, k and v, one matrix holds all three.
NAMES = {
    "QWenLMHeadModel": "transformer.wte transformer.ln_f lm_head transformer.h ln_1 attn.c_attn "
    "attn.c_attn attn.c_attn attn.c_proj ln_2 mlp.w2 mlp.w1 mlp.c_proj",
    "ExaoneForCausalLM": "transformer.wte transformer.ln_f lm_head transformer.h ln_1 "
    "attn.attention.q_proj attn.attention.k_proj attn.attention.v_proj attn.attention.out_proj "
    "ln_2 mlp.c_fc_0 mlp.c_fc_1 mlp.c_proj",
    "InternLM2ForCausalLM": "model.tok_embeddings model.norm output model.layers attention_norm "
    "attention.wqkv attention.wqkv attention.wqkv attention.wo ffn_norm feed_forward.w1 "
    "feed_forward.w3 feed_forward.w2",
    "MiniCPMForCausalLM": "model.embed_tokens model.norm model.embed_tokens model.layers "
    "input_layernorm self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj "
    "post_attention_layernorm mlp.gate_proj mlp.up_proj mlp.down_proj",
}


class Model(Reading):
    def __init__(self, config):
        super().__init__(config, config["num_hidden_layers"])
        self.options, (class_name,) = config, config["architectures"]
        self.names = dict(zip(ROLES.split(), NAMES[class_name].split(), strict=True))
        self.is_qwen = class_name == "QWenLMHeadModel"
        width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.groups, self.size = config.get("num_key_value_heads", self.heads), width // self.heads
        inner = config["intermediate_size"] // (2 if self.is_qwen else 1)
        table, keys = (config["vocab_size"], width), self.groups * self.size
        self.declare_roles("", {"embedding": table, "last_norm": width, "head": table})
        shapes = {"first_norm": width, "second_norm": width, "o": (width, width)}
        shapes |= {"gate": (inner, width), "up": (inner, width), "down": (width, inner)}
        if self.names["q"] == self.names["k"]:
            shapes["q"] = (width + 2 * keys, width)
        else:
            shapes |= {"q": (width, width), "k": (keys, width), "v": (keys, width)}
        for index in range(len(self.layers)):
            self.declare_roles(f"{self.names['layer']}.{index}.", shapes)
            if self.is_qwen:
                self.declare(f"transformer.h.{index}.", {"attn.c_attn.bias": 3 * width})

    def declare_roles(self, prefix, shapes):
        self.declare(prefix, {f"{self.names[role]}.weight": shapes[role] for role in shapes})

    def attention(self, w, x):
        names, count = self.names, len(x)
        if self.is_qwen:
            parts = (x @ w("attn.c_attn").T + w("attn.c_attn.bias")).chunk(3, -1)
        elif names["q"] == names["k"]:
            grouped = (x @ w(names["q"]).T).view(count, self.groups, -1, self.size)
            parts = grouped[:, :, :-2], grouped[:, :, -2], grouped[:, :, -1]
        else:
            parts = [x @ w(names[role]).T for role in "qkv"]
        q, k, v = (part.reshape(count, -1, self.size) for part in parts)
        base = self.options["rotary_emb_base" if self.is_qwen else "rope_theta"]
        q, k = (turned(part, frequencies(base, self.size)) for part in (q, k))
        y = torch.nn.functional.scaled_dot_product_attention(
            *(part.transpose(0, 1) for part in (q, k, v)), is_causal=True, enable_gqa=True
        )
        return y.transpose(0, 1).flatten(1) @ w(names["o"]).T

    def forward(self, tokens):
        options, names, whole = self.options, self.names, self.under("")
        eps = options.get("rms_norm_eps") or options["layer_norm_epsilon"]
        depth, width = len(self.layers), options["hidden_size"]
        scale = options["scale_depth"] / depth**0.5 if "scale_depth" in options else 1
        h = whole(names["embedding"])[tokens] * options.get("scale_emb", 1)
        for index, layer in enumerate(self.layers):
            w = self.under(f"{names['layer']}.{index}.")
            h = h + self.attention(w, rms(h, eps, w(names["first_norm"]))) * scale
            x = rms(h, eps, w(names["second_norm"]))
            inner = torch.nn.functional.silu(x @ w(names["gate"]).T) * (x @ w(names["up"]).T)
            h = layer(h + inner @ w(names["down"]).T * scale)
        h = rms(h, eps, whole(names["last_norm"])) * options.get("dim_model_base", width) / width
        return h @ whole(names["head"]).T
