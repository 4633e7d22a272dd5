"""DeepSeek-V4.1, with no rounding of activations."""

import itertools
import re
import unicodedata

import numpy
import torch
from readings.parts import Reading, frequencies, rms, visible, yarn_frequencies
from torch.nn import functional

EPS, STREAMS, STREAM_EPS, ROUNDS = 1e-20, 4, 1e-6, 20
NEVER = float("-inf")


def folded(text):
    letters = unicodedata.normalize("NFKD", text)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter)).lower()
    plain = re.sub(r"[ \t\r\n]+", " ", plain)
    return plain if plain == " " else plain.strip() or text


def hash_constants(config):
    """The map of tokens, and for each engram layer its primes and its multipliers."""
    texts = config.get("vocabulary") or map(str, range(config["vocab_size"]))
    groups = {}
    token_map = [groups.setdefault(folded(text), len(groups)) for text in texts]
    numbers = itertools.count(config["engram_vocab_size"])
    primes = (n for n in numbers if all(n % divisor for divisor in range(2, n)))
    size, layers = config["engram_max_ngram_size"], {}
    for layer in config["engram_layer_ids"]:
        drawn = numpy.random.default_rng(10007 * layer).integers(
            0, (2**63 - 1) // len(groups) // 2, size
        )
        own = list(itertools.islice(primes, (size - 1) * config["engram_n_heads"]))
        layers[layer] = own, [2 * int(value) + 1 for value in drawn]
    return token_map, layers


def turned(x, positions, speeds):
    """Turns neighbours among the last values."""
    plain, tail = x.split([x.shape[-1] - 2 * len(speeds), 2 * len(speeds)], -1)
    angles = (positions[:, None] * speeds).view(len(x), *[1] * (x.ndim - 2), -1)
    pairs = torch.view_as_complex(tail.reshape(*tail.shape[:-1], -1, 2).contiguous())
    tail = torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(-2)
    return torch.cat([plain, tail], -1)


def best(scores, count):
    """Marks the best of each row, with ties to the first."""
    order = scores.sort(descending=True, stable=True).indices[:, :count]
    return torch.zeros_like(scores, dtype=torch.bool).scatter(1, order, True) & (scores > NEVER)


def connections(w, name, h):
    raw = (rms(h.flatten(1), EPS) @ w(f"{name}_fn").T).split([STREAMS, STREAMS, STREAMS**2], -1)
    bases = w(f"{name}_base").split([STREAMS, STREAMS, STREAMS**2])
    pre, post, mix = (r * s + b for r, s, b in zip(raw, w(f"{name}_scale"), bases, strict=True))
    mix = mix.view(-1, STREAMS, STREAMS).softmax(-1) + STREAM_EPS
    for axis in [-2] + [-1, -2] * (ROUNDS - 1):
        mix = mix / (mix.sum(axis, keepdim=True) + STREAM_EPS)
    return pre.sigmoid() + STREAM_EPS, 2 * post.sigmoid(), mix


class Model(Reading):
    def __init__(self, config):
        super().__init__(config, config["num_hidden_layers"])
        self.token_map, self.hashing = hash_constants(config)
        table = (self.config.vocab_size, self.config.hidden_size)
        self.declare("", {"embed.weight": table, "head.weight": table, "norm.weight": table[1]})
        for index in range(len(self.layers)):
            self.declare(f"layers.{index}.attn.", self.attention_shapes(index))
            self.declare(f"layers.{index}.", self.other_shapes(index))

    def checkpoint(self):
        """The engram tables are published in 8 bits."""
        return {
            name: tensor.to(torch.float8_e4m3fn).float() if ".engram.embed." in name else tensor
            for name, tensor in super().checkpoint().items()
        }

    def attention_shapes(self, index):
        c = self.config
        width, size, heads = c.hidden_size, c.head_dim, c.num_attention_heads
        shapes = {
            "wq_a.weight": (c.q_lora_rank, width),
            "q_norm.weight": c.q_lora_rank,
            "wq_b.weight": (heads * size, c.q_lora_rank),
            "wkv.weight": (size, width),
            "kv_norm.weight": size,
            "attn_sink": heads,
            "wo_a.weight": (c.o_groups * c.o_lora_rank, heads * size // c.o_groups),
            "wo_b.weight": (width, c.o_groups * c.o_lora_rank),
        }
        if index in c.kv_source_layer_ids:
            shapes |= {"compressor.wkv.weight": (size, width), "compressor.norm.weight": size}
            shapes["indexer.wk.weight"] = (c.index_head_dim, size)
            shapes["indexer.k_norm.weight"] = c.index_head_dim
            if c.compress_ratios[index] > 1:
                shapes["compressor.wgate.weight"] = (size, width)
        if index in c.index_source_layer_ids:
            shapes["indexer.wq_b.weight"] = (c.index_n_heads * c.index_head_dim, c.q_lora_rank)
            shapes["indexer.weights_proj.weight"] = (c.index_n_heads, width)
        return shapes

    def other_shapes(self, index):
        c = self.config
        width, inner, mixes = c.hidden_size, c.moe_intermediate_size, STREAMS * (STREAMS + 2)
        shapes = {
            "ffn.gate.weight": (c.n_routed_experts, width),
            "ffn.gate.bias": c.n_routed_experts,
        }
        for name in ("attn", "ffn"):
            shapes |= {f"hc_{name}_fn": (mixes, STREAMS * width), f"hc_{name}_base": mixes}
            shapes |= {f"hc_{name}_scale": 3, f"{name}_norm.weight": width}
        for name in ["shared_experts", *(f"experts.{n}" for n in range(c.n_routed_experts))]:
            shapes |= {f"ffn.{name}.w{n}.weight": (inner, width) for n in (1, 3)}
            shapes[f"ffn.{name}.w2.weight"] = (width, inner)
        if index in self.hashing:
            primes = self.hashing[index][0]
            shapes["engram.embed.weight"] = (sum(primes), c.engram_head_dim)
            shapes["engram.wkv.weight"] = ((STREAMS + 1) * width, len(primes) * c.engram_head_dim)
            shapes |= {f"engram.{name}_weight": (STREAMS, width) for name in "qk"}
        return shapes

    def engram(self, index, tokens, h):
        c, w = self.config, self.under(f"layers.{index}.engram.")
        primes, multipliers = self.hashing[index]
        padding = [c.engram_pad_token_id] * len(multipliers)
        ids, rows = [self.token_map[token] for token in padding + tokens.tolist()], []
        for place in range(len(padding), len(ids)):
            terms = [ids[place - back] * factor for back, factor in enumerate(multipliers)]
            hashes = list(itertools.accumulate(terms, int.__xor__))[1:]
            rows.append(
                [hashes[n // c.engram_n_heads] % p + sum(primes[:n]) for n, p in enumerate(primes)]
            )
        read = (w("embed")[torch.tensor(rows)].flatten(1) @ w("wkv").T).view(
            len(h), STREAMS + 1, -1
        )
        gate = w("q_weight") * w("k_weight")
        agreement = (rms(h, EPS) * gate * rms(read[:, :-1], EPS)).sum(-1) / c.hidden_size**0.5
        root = agreement.sign() * agreement.abs().clamp(min=1e-6).sqrt()
        return h + root.sigmoid()[..., None] * read[:, -1:]

    def compress(self, w, x, ratio, speeds, shared):
        whole = x[: len(x) // ratio * ratio].view(-1, ratio, x.shape[-1])
        rows = whole @ w("compressor.wkv").T
        if ratio > 1:
            rows = rows * (whole @ w("compressor.wgate").T).softmax(1)
        rows, starts = rms(rows.sum(1), EPS, w("compressor.norm")), torch.arange(len(rows)) * ratio
        shared["rows"] = turned(rows, starts, speeds)
        keys = rms(rows @ w("indexer.wk").T, EPS, w("indexer.k_norm"))
        shared["keys"] = turned(keys, starts, speeds)

    def choose(self, index, w, x, queries, shared):
        c = self.config
        matches = torch.einsum("thd,gd->thg", queries, shared["keys"]).relu()
        scores = (matches * (x @ w("indexer.weights_proj").T)[..., None]).sum(1)
        finished = (torch.arange(len(x))[:, None] + 1) // c.compress_ratios[index]
        groups = torch.arange(scores.shape[1])
        scores = scores.masked_fill((groups >= finished) | ~shared["candidates"], NEVER)
        if index == c.candidate_source_layer_id:
            size = c.candidate_block_size
            blocks = functional.max_pool1d(scores, size, ceil_mode=True)
            blocks[torch.arange(blocks.shape[1]) == (finished - 1) // size] = float("inf")
            shared["candidates"] = best(blocks, c.candidate_topk_blocks)[:, groups // size]
        shared["chosen"] = best(scores, c.index_topk)

    def attention(self, index, x, shared):
        c, w = self.config, self.under(f"layers.{index}.attn.")
        ratio, positions = c.compress_ratios[index], torch.arange(len(x))
        speeds = frequencies(10000, c.qk_rope_head_dim)
        if ratio:
            stretch = c.rope_scaling["factor"], c.rope_scaling["original_max_position_embeddings"]
            speeds = yarn_frequencies(160000, c.qk_rope_head_dim, *stretch)
        narrow = rms(x @ w("wq_a").T, EPS, w("q_norm"))
        q = turned((narrow @ w("wq_b").T).view(len(x), -1, c.head_dim), positions, speeds)
        rows = turned(rms(x @ w("wkv").T, EPS, w("kv_norm")), positions, speeds)
        mask = visible(len(x), c.sliding_window)
        if index in c.kv_source_layer_ids:
            self.compress(w, x, ratio, speeds, shared)
        if index in c.index_source_layer_ids:
            queries = (narrow @ w("indexer.wq_b").T).view(len(x), c.index_n_heads, -1)
            self.choose(index, w, x, turned(queries, positions, speeds), shared)
        if ratio:
            rows, mask = torch.cat([rows, shared["rows"]]), torch.cat([mask, shared["chosen"]], 1)
        weights = (q @ rows.T / c.head_dim**0.5).exp() * mask[:, None]
        heads = weights @ rows / (weights.sum(-1) + w("attn_sink").exp())[..., None]
        groups = turned(heads, -positions, speeds).reshape(len(x), c.o_groups, -1)
        matrices = w("wo_a").view(c.o_groups, c.o_lora_rank, -1)
        return torch.einsum("tgi,goi->tgo", groups, matrices).flatten(1) @ w("wo_b").T

    def experts(self, index, x, _shared):
        c, w = self.config, self.under(f"layers.{index}.ffn.")

        def expert(name):
            gate = (x @ w(f"{name}.w1").T).clamp(max=c.swiglu_limit)
            up = (x @ w(f"{name}.w3").T).clamp(-c.swiglu_limit, c.swiglu_limit)
            return (functional.silu(gate) * up) @ w(f"{name}.w2").T

        scores = functional.softplus(x @ w("gate").T).sqrt()
        shares = scores * best(scores + w("gate.bias"), c.num_experts_per_tok)
        shares = 1.5 * shares / shares.sum(-1, keepdim=True)
        routed = sum(share[:, None] * expert(f"experts.{n}") for n, share in enumerate(shares.T))
        return routed + expert("shared_experts")

    def forward(self, tokens):
        whole, shared = self.under(""), {"candidates": torch.tensor(True)}
        h = whole("embed")[tokens][:, None].expand(-1, STREAMS, -1)
        pre = torch.eye(STREAMS)[:1]
        for index, layer in enumerate(self.layers):
            w = self.under(f"layers.{index}.")
            if index in self.hashing:
                h = self.engram(index, tokens, h)
            for name, branch in (("attn", self.attention), ("ffn", self.experts)):
                x = rms((pre[..., None] * h).sum(1), EPS, w(f"{name}_norm"))
                pre, post, mix = connections(w, f"hc_{name}", h)
                h = post[..., None] * branch(index, x, shared)[:, None] + mix.mT @ h
            h = layer(h)
        return rms((pre[..., None] * h).sum(1), EPS, whole("norm")) @ whole("head").T
