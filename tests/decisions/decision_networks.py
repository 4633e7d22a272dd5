"""The heads of the decision families, in plain PyTorch."""

import math

import torch
from torch import nn
from torch.nn import functional


class RoutingBlock(nn.Module):
    def __init__(self, width, heads, hidden):
        super().__init__()
        self.query_norm = nn.LayerNorm(width)
        self.memory_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads)
        self.feedforward_norm = nn.LayerNorm(width)
        self.feedforward = perceptron(width, hidden, width)

    def forward(self, options, memory):
        memory = self.memory_norm(memory)
        options = options + self.attention(self.query_norm(options), memory, memory)[0]
        return options + self.feedforward(self.feedforward_norm(options))


def perceptron(inputs, hidden, outputs):
    layers = [nn.Linear(inputs, hidden), nn.GELU(), nn.Identity(), nn.Linear(hidden, outputs)]
    return nn.Sequential(*layers)


class JointHead(nn.Module):
    """Clef's head, with the tensor names of its checkpoints."""

    def __init__(self, hidden_size, width, routing_layers, layers, heads, feedforward):
        super().__init__()
        self.hidden_norm = nn.LayerNorm(hidden_size)
        for name in [
            "memory",
            "question",
            "option_question",
            "global",
            "option_context",
            "option_lexical",
        ]:
            self.add_module(f"{name}_projection", nn.Linear(hidden_size, width, bias=False))
        self.type_embedding = nn.Embedding(3, width)
        for name in ["option_summary_norm", "field_norm", "option_norm"]:
            self.add_module(name, nn.LayerNorm(width))
        self.evidence_layers = nn.ModuleList(
            RoutingBlock(width, heads, feedforward) for _ in range(routing_layers)
        )
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, heads, feedforward, 0.0, "gelu", norm_first=True)
            for _ in range(layers)
        )
        self.residual_scorer = perceptron(4 * width, width, 1)
        for name in ["prior_logit_scale", "joint_logit_scale", "residual_gate"]:
            self.register_parameter(name, nn.Parameter(torch.zeros(())))

    def scales(self):
        prior, joint = (
            x.exp().clamp(max=100) for x in (self.prior_logit_scale, self.joint_logit_scale)
        )
        return torch.stack([prior, joint, self.residual_gate.sigmoid()])

    def forward(self, states, spellings, questions):
        """A question is its type, its span, and the spans of its options."""
        h = self.hidden_norm(states)
        memory, last = self.memory_projection(h), h[-1]
        owner = torch.tensor([k for k, (*_, spans) in enumerate(questions) for _ in spans])
        spans = [span for *_, own in questions for span in own]
        asked = torch.stack([h[span].mean(0) for _, span, _ in questions])
        context = torch.stack([h[span].mean(0) for span in spans])
        lexical = torch.stack([spellings[span].mean(0) for span in spans])

        options = self.option_context_projection(context) + self.option_lexical_projection(lexical)
        options = options + self.option_question_projection(asked)[owner]
        for block in self.evidence_layers:
            options = block(options, memory)
        base = self.question_projection(asked)
        others = owner != torch.arange(len(questions))[:, None]
        weights = (base @ options.T / math.sqrt(base.shape[1])).masked_fill(others, -math.inf)
        types = torch.tensor([["noul", "choice", "score"].index(kind) for kind, *_ in questions])
        fields = base + self.option_summary_norm(weights.softmax(1) @ options)
        fields = fields + self.global_projection(last) + self.type_embedding(types)
        for block in self.layers:
            fields = block(fields, memory)

        f, v = self.field_norm(fields)[owner], self.option_norm(options)
        prior = functional.cosine_similarity(lexical, asked[owner] + last)
        residual = self.residual_scorer(torch.cat([f, v, f * v, (f - v).abs()], 1))[:, 0]
        alpha, beta, gamma = self.scales()
        scores = alpha * prior + gamma * (beta * functional.cosine_similarity(f, v) + residual)
        return scores.split([len(own) for *_, own in questions])


class MarkerHead(nn.Module):
    """Laya's head, which gives a score at every token."""

    def __init__(self, width, heads, layers):
        super().__init__()
        self.types = nn.Embedding(3, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 2 * width, 0.0, "relu", norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.scorer = perceptron(width, width, 1)

    def forward(self, states, kind):
        x = states + self.types.weight[["choice", "score", "noul"].index(kind)]
        for block in self.layers:
            x = block(x)
        return self.scorer(self.norm(x))[:, 0]
