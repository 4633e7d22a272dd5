"""BlackMamba (arXiv 2402.01771)."""

import math

import torch
from readings.parts import Reading, rms
from torch.nn import functional

EPS = 1e-5


def mamba(w, x):
    u, gate = (x @ w("in_proj").T).chunk(2, -1)
    padded = functional.pad(u.T, (w("conv1d").shape[-1] - 1, 0))
    u = functional.silu(
        functional.conv1d(padded, w("conv1d"), w("conv1d.bias"), groups=len(padded)).T
    )
    rates = -w("A_log").exp()
    step, b, c = (u @ w("x_proj").T).split([w("dt_proj").shape[1], *[rates.shape[1]] * 2], -1)
    step = functional.softplus(step @ w("dt_proj").T + w("dt_proj.bias"))
    state, ys = torch.zeros_like(rates), []
    for t in range(len(x)):
        state = (step[t, :, None] * rates).exp() * state + torch.outer(step[t] * u[t], b[t])
        ys.append(state @ c[t])
    return ((torch.stack(ys) + w("D") * u) * functional.silu(gate)) @ w("out_proj").T


def experts(w, x):
    share, choice = (x @ w("router").T + w("router.bias")).sigmoid().max(-1)
    y = torch.zeros_like(x)
    for expert in choice.unique().tolist():
        gate, up = (x[choice == expert] @ w(f"local_experts.{expert}.linear_fc1").T).chunk(2, -1)
        y[choice == expert] = (functional.gelu(gate) * up) @ w(
            f"local_experts.{expert}.linear_fc2"
        ).T
    return share[:, None] * y


class Model(Reading):
    def __init__(self, config):
        super().__init__(config, config["num_layers"])
        c = self.config
        width, inner = c.hidden_size, c.expansion_factor * c.hidden_size
        rank = math.ceil(width / 16)
        self.declare("embedding.", {"word_embeddings.weight": (c.vocab_size, width)})
        self.declare("decoder.final_layernorm.", {"weight": width, "bias": width})
        scan = {
            "in_proj.weight": (2 * inner, width),
            "conv1d.weight": (inner, 1, c.conv_dimension),
            "conv1d.bias": inner,
            "x_proj.weight": (rank + 2 * c.state_size, inner),
            "dt_proj.weight": (inner, rank),
            "dt_proj.bias": inner,
            "A_log": (inner, c.state_size),
            "D": inner,
            "out_proj.weight": (width, inner),
        }
        expert = {
            "linear_fc1.weight": (c.ffn_hidden_size, width),
            "linear_fc2.weight": (width, c.ffn_hidden_size // 2),
        }
        for index, kind in enumerate(c.mamba_moe_layers):
            prefix = f"decoder.layers.{index}."
            self.declare(prefix, {"norm.weight": width})
            if kind == "r":
                self.declare(prefix + "mixer.", scan)
                continue
            self.declare(
                prefix + "mixer.router.", {"weight": (int(kind), width), "bias": int(kind)}
            )
            for number in range(int(kind)):
                self.declare(f"{prefix}mixer.local_experts.{number}.", expert)

    def forward(self, tokens):
        table, w = self.under("embedding.")("word_embeddings"), self.under("decoder.")
        h = table[tokens]
        for index, layer in enumerate(self.layers):
            mix = mamba if self.config.mamba_moe_layers[index] == "r" else experts
            normed = rms(h, EPS, w(f"layers.{index}.norm"))
            h = layer(h + mix(self.under(f"decoder.layers.{index}.mixer."), normed))
        scale, shift = w("final_layernorm"), w("final_layernorm.bias")
        return functional.layer_norm(h, scale.shape, scale, shift, EPS) @ table.T
