"""PLaMo-3."""

import torch
from readings.parts import Reading, frequencies, rms, visible, yarn_frequencies


def turned(x, speeds):
    angles = (torch.arange(len(x))[:, None] * speeds)[:, None]
    result = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([result.real, result.imag], -1)


class Model(Reading):
    def __init__(self, config):
        super().__init__(config, config["num_hidden_layers"])
        c = self.config
        width, size, heads = c.hidden_size, c.head_dim, c.num_attention_heads
        self.declare("model.", {"embed_tokens.weight": (c.vocab_size, width), "norm.weight": width})
        shapes = {
            "mixer.qkv_proj.weight": ((heads + 2 * c.num_key_value_heads) * size, width),
            "mixer.o_proj.weight": (width, heads * size),
            "mixer.q_norm.weight": size,
            "mixer.k_norm.weight": size,
            "mlp.gate_up_proj.weight": (2 * c.intermediate_size, width),
            "mlp.down_proj.weight": (width, c.intermediate_size),
        }
        for name in ("pre_mixer", "post_mixer", "pre_mlp", "post_mlp"):
            shapes[f"{name}_norm.weight"] = width
        for index in range(c.num_hidden_layers):
            self.declare(f"model.layers.layers.{index}.", shapes)

    def attention(self, w, x, is_global):
        c = self.config
        heads, groups, size = c.num_attention_heads, c.num_key_value_heads, c.head_dim
        q, k, v = (
            (x @ w("mixer.qkv_proj").T).view(len(x), -1, size).split([heads, groups, groups], 1)
        )
        speeds = frequencies(c.rope_theta if is_global else c.rope_local_theta, size)
        amplitude, factor = 1.0, c.rope_scaling_factor
        if is_global and (factor or 1) > 1:
            speeds = yarn_frequencies(c.rope_theta, size, factor, c.initial_context_length, False)
            amplitude = 1 + 0.1 * torch.tensor(factor).log()
        q = turned(rms(q, c.rms_norm_eps, w("mixer.q_norm") + 1), speeds) * amplitude
        k = turned(rms(k, c.rms_norm_eps, w("mixer.k_norm") + 1), speeds) * amplitude
        mask = visible(len(x), None if is_global else c.window_size + (factor is None))
        q, k, v = (part.transpose(0, 1) for part in (q, k, v))
        y = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
        return y.transpose(0, 1).flatten(1) @ w("mixer.o_proj").T

    def forward(self, tokens):
        c, whole = self.config, self.under("model.")
        eps = c.rms_norm_eps
        h = whole("embed_tokens")[tokens]
        if getattr(c, "scale_embedding", False):
            h = h * c.hidden_size**0.5
        for index, layer in enumerate(self.layers):
            w = self.under(f"model.layers.layers.{index}.")
            is_global = (index + 1) % c.sliding_window_pattern == 0
            y = self.attention(w, rms(h, eps, w("pre_mixer_norm") + 1), is_global)
            h = h + rms(y, eps, w("post_mixer_norm") + 1 / 5)
            gate, up = (rms(h, eps, w("pre_mlp_norm") + 1) @ w("mlp.gate_up_proj").T).chunk(2, -1)
            y = (gate * gate.sigmoid() * up) @ w("mlp.down_proj").T
            h = layer(h + rms(y, eps, w("post_mlp_norm") + 5**-1.5))
        return rms(h, eps, whole("norm") + 1) @ whole("embed_tokens").T
