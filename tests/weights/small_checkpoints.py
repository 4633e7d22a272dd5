"""A small Llama checkpoint made with NumPy alone, and ways to look at what myna makes of it."""

import json
import os
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest

WIDTH, VOCABULARY, EXPERTS = 256, 288, 4
DTYPES = {"float32": "F32", "float16": "F16", "int8": "I8", "uint8": "U8"}
DTYPES |= {"int32": "I32", "int64": "I64"}
TEXT = " ".join(f"word{i * i % 97} and {i}" for i in range(120))


class Fp8(np.ndarray):
    """Bytes that are stored as F8_E4M3."""


class E8m0(np.ndarray):
    """Bytes that are stored as F8_E8M0."""


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        dtype = {Fp8: "F8_E4M3", E8m0: "F8_E8M0"}.get(type(array)) or DTYPES[array.dtype.name]
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def random_weights(layers=1, tied=False, experts=False):
    shapes = {"model.embed_tokens": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)}
    shapes |= {} if tied else {"lm_head": (VOCABULARY, WIDTH)}
    layer = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    layer |= {f"self_attn.{x}_proj": (WIDTH if x in "qo" else 64, WIDTH) for x in "qkvo"}
    if experts:
        layer["block_sparse_moe.gate"] = (EXPERTS, WIDTH)
        names = [f"block_sparse_moe.experts.{e}.w{w}" for e in range(EXPERTS) for w in (1, 2, 3)]
    else:
        names = [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    layer |= dict.fromkeys(names, (WIDTH, WIDTH))
    shapes |= {f"model.layers.{i}.{name}": s for i in range(layers) for name, s in layer.items()}
    random = np.random.default_rng(0)

    def draw(shape):
        # Norms of uneven size give the columns uneven importance.
        noise = random.standard_normal(shape, np.float32)
        return np.exp(0.6 * noise) if len(shape) == 1 else noise / 16

    return {f"{name}.weight": draw(shape) for name, shape in shapes.items()}


def write_tokenizer(folder):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [chr(b) for b in [*printable, *range(256, 512 - len(printable))]] + ["an", "<s>"]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    tokenizer = {
        "added_tokens": [{"id": 257, "content": "<s>", "special": True}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": ["a n"]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {
        "bos_token": "<s>",
        "eos_token": "<s>",
        "chat_template": "{{ messages[0].content }}",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write_checkpoint(folder, weights, **options):
    has_experts = any("experts" in name for name in weights)
    config = {
        "architectures": ["MixtralForCausalLM" if has_experts else "LlamaForCausalLM"],
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "vocab_size": VOCABULARY,
        "num_hidden_layers": sum(name.endswith("input_layernorm.weight") for name in weights),
        "num_attention_heads": 4,
        "num_key_value_heads": 1,
        "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "tie_word_embeddings": "lm_head.weight" not in weights,
    }
    config |= {"num_local_experts": EXPERTS, "num_experts_per_tok": 2} if has_experts else {}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config | options))
    write_safetensors(folder / "model.safetensors", weights)
    write_tokenizer(folder)
    return folder


def gguf_tensors(path):
    """As the gguf package decodes them."""
    tensors = gguf.GGUFReader(path).tensors
    return {t.name: gguf.dequantize(t.data, t.tensor_type).squeeze() for t in tensors}


def gguf_types(path):
    return {t.name: t.tensor_type.name for t in gguf.GGUFReader(path).tensors}


class Workshop:
    """Runs programs in a folder that holds text.txt."""

    def __init__(self, myna, folder):
        self.myna, self.folder = myna, folder
        (folder / "text.txt").write_text(TEXT)
        self.reading = ["-f", "text.txt", "-c", "64", "--chunks", "3", "-t", "1"]

    def attempt(self, *command, **options):
        words = [str(word) for word in command]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, **options)

    def run(self, *arguments):
        result = self.attempt(self.myna, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def error(self, *arguments, **options):
        result = self.attempt(self.myna, *arguments, **options)
        assert result.returncode == 1, result.stderr
        return result.stderr

    def peer(self, program, *arguments):
        """Gives all that the program of llama.cpp printed."""
        if not os.environ.get("MYNA_LLAMA_BIN"):
            pytest.skip("MYNA_LLAMA_BIN does not name a folder of llama.cpp's programs")
        result = self.attempt(Path(os.environ["MYNA_LLAMA_BIN"]) / program, *arguments)
        assert result.returncode == 0, result.stderr[-2000:]
        return result.stdout + result.stderr

    def convert(self, model, name, *arguments):
        return self.folder / self.run("convert", model, "-o", name, "-t", 1, *arguments).strip()

    def score(self, model, *arguments):
        command = ["perplexity", model, *self.reading, "--device", "cpu", "--json", *arguments]
        return json.loads(self.run(*command))

    def divergence(self, model, base, *arguments):
        return self.score(model, "--base", base, *arguments)["kl_divergence"]

    def imatrix(self, model, name, *arguments):
        self.run("imatrix", model, *self.reading, "--device", "cpu", "-o", name, *arguments)
        return self.folder / name
