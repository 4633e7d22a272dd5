"""Tiny checkpoints for the server's tests, written without torch."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import (
    BertWordPieceTokenizer,
    Tokenizer,
    decoders,
    models,
    pre_tokenizers,
    processors,
)


def call_text(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


# What the scripted model says after the token <cue:NAME>. It never stops saying "z".
SCRIPTS = {
    "count": "one two three four",
    "accents": "météo 🦜 日本語\u2028ok",
    "think": "<think>\nThe moon pulls on the sea.\n</think>\n\nHigh tide is at noon.",
    "calls": "Checking.\n"
    + call_text("tide", port="Oban", days=2)
    + "\n"
    + call_text("tide", port="Wick", days=3),
    "custom": call_text("patch", input="a\nb") + "\n" + call_text("sea__depth", port="Ayr"),
    "code": "if x:\n    y()\nelse_part\n",
    "markup": "# Title\n\n**bold** <img src=x onerror=alert(1)> [a](javascript:alert(2))\n\n"
    "- first\n  - inner\n\n| a | b |\n|---|---|\n| 1 | `2` |\n\n```\n<script>3</script>\n```",
    "forever": "zz",
}
SPECIAL = ["<s>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"]
SPECIAL += ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"]
SPECIAL += [f"<cue:{name}>" for name in SCRIPTS]
SCRIPT_LOGIT = 12.0
TEMPLATE = (Path(__file__).parent / "chat.jinja").read_text()
TEMPLATE = TEMPLATE.replace("SCRIPT_NAMES", json.dumps(list(SCRIPTS)))


def spelled(data):
    """Bytes in the alphabet of byte-level BPE."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    return "".join(chr(byte if byte in visible else 256 + hidden.index(byte)) for byte in data)


def cut_script(text, taken):
    """Cuts without regard for words, markers or characters, into pieces that no script shares."""
    pieces = []
    lengths = itertools.cycle([3, 2, 5, 4])
    for run in filter(None, re.split("(</?think>)", text)):
        if run in SPECIAL:
            pieces.append(run)
            continue
        rest = spelled(run.encode())
        while rest:
            length = next(lengths)
            while length < len(rest) and rest[:length] in taken:
                length += 1
            piece, rest = rest[:length], rest[length:]
            while piece in taken:
                piece = pieces.pop() + piece
            taken[piece] = len(taken)
            pieces.append(piece)
    return pieces


VOCABULARY = {spelled([byte]): byte for byte in range(256)}
PIECES = {name: cut_script(text, VOCABULARY) for name, text in SCRIPTS.items()}
IDS = VOCABULARY | {name: len(VOCABULARY) + i for i, name in enumerate(SPECIAL)}


def write_tokenizer(folder):
    tokenizer = Tokenizer(models.BPE(VOCABULARY, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", IDS["<s>"])]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"bos_token": "<s>", "eos_token": "<|im_end|>", "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def attention_shapes(width, gated):
    shapes = {"q_proj": (128 if gated else 64, width), "o_proj": (width, 64)}
    shapes |= {"k_proj": (32, width), "v_proj": (32, width)}
    shapes |= {"q_norm": (32,), "k_norm": (32,)} if gated else {}
    return {f"self_attn.{name}.weight": shape for name, shape in shapes.items()}


def delta_rule_shapes(width):
    shapes = {"in_proj_qkv": (192, width), "in_proj_z": (64, width), "out_proj": (width, 64)}
    shapes |= {"in_proj_a": (2, width), "in_proj_b": (2, width)}
    shapes |= {"conv1d": (192, 1, 4), "norm": (32,)}
    shapes = {f"linear_attn.{name}.weight": shape for name, shape in shapes.items()}
    return shapes | {"linear_attn.A_log": (2,), "linear_attn.dt_bias": (2,)}


def random_weights(width, mixers, seed):
    shapes = {"model.embed_tokens.weight": (len(IDS), width), "model.norm.weight": (width,)}
    shapes["lm_head.weight"] = (len(IDS), width)
    block = {"input_layernorm.weight": (width,), "post_attention_layernorm.weight": (width,)}
    block |= {"mlp.gate_proj.weight": (64, width), "mlp.up_proj.weight": (64, width)}
    block |= {"mlp.down_proj.weight": (width, 64)}
    for layer, mixer in enumerate(mixers):
        shapes |= {f"model.layers.{layer}.{name}": s for name, s in (block | mixer).items()}
    random = np.random.default_rng(seed)
    return {name: random.normal(len(s) == 1, 0.25, s) for name, s in shapes.items()}


def scripted_weights():
    """Its layer adds nothing, so each token alone chooses the next: a script's, or else the end."""
    follows = {"z": "zz", "zz": "zz"}
    for name, pieces in PIECES.items():
        follows |= dict(itertools.pairwise([f"<cue:{name}>", *pieces]))
    width = (len(follows) // 32 + 1) * 32
    weights = random_weights(width, [attention_shapes(width, False)], 0)
    weights = {name: np.ones_like(w) * (w.ndim == 1) for name, w in weights.items()}
    rows, head = weights["model.embed_tokens.weight"], weights["lm_head.weight"]
    rows[:, 0] = width**0.5
    head[IDS["<|im_end|>"], 0] = SCRIPT_LOGIT / width**0.5
    for column, (token, successor) in enumerate(follows.items(), 1):
        rows[IDS[token], [0, column]] = 0, width**0.5
        head[IDS[successor], column] = SCRIPT_LOGIT / width**0.5
    return weights


def write_model(folder, weights, **config):
    folder.mkdir()
    write_tokenizer(folder)
    save_file({n: w.astype(np.float32) for n, w in weights.items()}, folder / "model.safetensors")
    common = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": len(IDS),
        "hidden_size": len(weights["model.norm.weight"]),
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 32,
        "max_position_embeddings": 65536,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "bos_token_id": IDS["<s>"],
        "eos_token_id": IDS["<|im_end|>"],
    }
    (folder / "config.json").write_text(json.dumps(common | config))


def write_models(folder):
    attention = attention_shapes(64, False)
    write_model(folder / "scripted", scripted_weights(), num_hidden_layers=1)
    write_model(folder / "dense", random_weights(64, [attention] * 2, 1))
    write_model(
        folder / "windowed",
        random_weights(64, [attention] * 2, 2),
        architectures=["MistralForCausalLM"],
        model_type="mistral",
        sliding_window=24,
    )
    write_model(
        folder / "recurrent",
        random_weights(64, [delta_rule_shapes(64), attention_shapes(64, True)], 3),
        architectures=["Qwen3_5ForCausalLM"],
        model_type="qwen3_5_text",
        layer_types=["linear_attention", "full_attention"],
        linear_num_key_heads=2,
        linear_num_value_heads=2,
        linear_key_head_dim=32,
        linear_value_head_dim=32,
        linear_conv_kernel_dim=4,
    )


def write_reranker(folder):
    """A BERT cross-encoder that reads single letters."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *("##" + c for c in letters)]
    rows = {"word": len(words), "position": 128, "token_type": 2}
    shapes = {f"bert.embeddings.{n}_embeddings.weight": (count, 32) for n, count in rows.items()}
    layer = "bert.encoder.layer.0."
    dense = [f"attention.self.{name}" for name in ["query", "key", "value"]]
    dense += [f"{name}.dense" for name in ["attention.output", "intermediate", "output"]]
    for name in ["bert.pooler.dense", *(layer + name for name in dense)]:
        shapes |= {f"{name}.weight": (32, 32), f"{name}.bias": (32,)}
    for name in ["bert.embeddings", layer + "attention.output", layer + "output"]:
        shapes |= {f"{name}.LayerNorm.weight": (32,), f"{name}.LayerNorm.bias": (32,)}
    shapes |= {"classifier.weight": (1, 32), "classifier.bias": (1,)}
    random = np.random.default_rng(4)
    folder.mkdir()
    weights = {name: np.float32(random.normal(0, 0.3, shape)) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    BertWordPieceTokenizer({w: i for i, w in enumerate(words)}).save(str(folder / "tokenizer.json"))
    config = {
        "architectures": ["BertForSequenceClassification"],
        "model_type": "bert",
        "vocab_size": len(words),
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": 128,
        "id2label": {"0": "LABEL_0"},
    }
    (folder / "config.json").write_text(json.dumps(config))
