"""Records what transformers computes for a checkpoint in FP32, for `myna verify` to compare with.

The recording is one safetensors file. Besides `version`, it holds for each prompt N:

    prompt.N.tokens               what the decoder reads
    prompt.N.source               what the encoder reads, if there is one
    prompt.N.log_probabilities    [steps, vocabulary], after each of the last tokens
    prompt.N.layers               [layers, tokens, width], the output of each layer

An embedder or a classifier has `prompt.N.pooled` [1, width] in place of the log-probabilities.
For each text N, where the checkpoint has a tokenizer, there are `text.N.bytes` and `text.N.tokens`.
"""

import argparse
import functools
import itertools
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import tokenizers
    import torch
    import transformers
    from safetensors.torch import load_file, save_file
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
except ImportError as missing:
    sys.exit(f"{sys.executable} lacks {missing.name}: run `pip install torch transformers` for it")

VERSION = 1
STEPS = 32
PROMPT_LENGTHS = (6, 24, 340)
SECOND_SEGMENT = 1 << 30

PROMPTS = (
    "The capital of France is Paris, and the capital of Japan is Tokyo. Both cities stand on "
    "rivers, and both are known for their food, their museums and their crowded trains.",
    "def fibonacci(n):\n    if n < 2:\n        return n\n    return fibonacci(n - 1) + "
    "fibonacci(n - 2)\n\n\nfor i in range(10):\n    print(i, fibonacci(i))\n",
    "The lighthouse keeper climbed the stairs each evening before the sun went down. There were "
    "one hundred and twelve of them, and she had long ago stopped counting. At the top she wiped "
    "the salt from the glass, trimmed the wick, and wrote the state of the wind in a green book. "
    "Ships passed far out at sea, and none of their crews knew her name. In winter the supply "
    "boat came only once a month, bringing flour, oil, letters and old newspapers, which she read "
    "in order, one each morning, so that the world always reached her exactly thirty days late. "
    "She did not mind. A war that had already ended worried her just as much, and a good harvest "
    "pleased her no less for having been eaten. One night in March a storm broke two panes of the "
    "lantern, and she stood until dawn with her back against a board to keep the flame alive. "
    "Nobody thanked her, because nothing happened: no ship struck the rocks, and no one drowned. "
    "Years later an engineer came to install an electric lamp that needed no keeper. He asked "
    "what she had done all that time, and she showed him forty green books on a shelf. He opened "
    "one and found that every page said nearly the same thing. Then he noticed that the wind had "
    "turned a little further to the north each year, which no one on the mainland had observed, "
    "and he asked whether he might borrow them. She said that he could have them all, if he would "
    "carry them down the stairs himself. It took him most of the afternoon. When he had finished, "
    "she made tea, and they sat on the step and watched the new lamp come on by itself, four "
    "minutes later than she would have lit it.",
)
TOKENIZER_TEXTS = (
    "  Two  spaces,\ta tab\r\nand 1234567 digits; don't I'LL we've...\n\n\n",
    "Grüße, naïve cafe\u0301! Привет, 你好世界, こんにちは, مرحبا, नमस्ते 👩‍🚀🇧🇷",
)

Encode = Callable[[str], list[int]]
Tensors = dict[str, torch.Tensor]


def load_encoder(folder: Path, trust_remote_code: bool) -> Encode | None:
    # transformers may rebuild the pipeline by class, and so differ from the published file.
    if (folder / "tokenizer.json").exists():
        exact = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        exact.no_truncation()
        exact.no_padding()
        return lambda text: list(exact.encode(text).ids)
    if not any(any(folder.glob(pattern)) for pattern in ("vocab.*", "*.model", "*.tiktoken")):
        return None
    built = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
    return lambda text: list(built.encode(text))


def read_modules(folder: Path) -> list[tuple[str, Path]]:
    """The type and the folder of each module of sentence-transformers, if they pool."""
    path = folder / "modules.json"
    listed = json.loads(path.read_text()) if path.exists() else []
    modules = [(module["type"].rsplit(".")[-1], folder / module["path"]) for module in listed]
    return modules if "Pooling" in dict(modules) else []


def run_module(kind: str, folder: Path, x: torch.Tensor) -> torch.Tensor:
    if kind not in ("Pooling", "Dense"):
        return x / x.norm() if kind == "Normalize" else x
    stated = json.loads((folder / "config.json").read_text())
    if kind == "Pooling":
        modes = [key for key in stated if key.startswith("pooling_mode_") and stated[key]]
        mode = stated.get("pooling_mode") or modes[0].split("_")[2]
        return {"mean": x.mean(0), "cls": x[0], "lasttoken": x[-1]}[mode]
    safe = folder / "model.safetensors"
    stored = load_file(safe) if safe.exists() else torch.load(folder / "pytorch_model.bin", "cpu")
    x = stored["linear.weight"].float() @ x + stored.get("linear.bias", 0)
    return x.tanh() if stated.get("activation_function", "Tanh").endswith("Tanh") else x


def load_model(folder: Path, trust_remote_code: bool, embeds: bool) -> Any:
    config = json.loads((folder / "config.json").read_text())
    name = (config.get("architectures") or [""])[0]
    if name.endswith("ForSequenceClassification"):
        loader = transformers.AutoModelForSequenceClassification
    elif embeds:
        loader = transformers.AutoModel
    elif name.endswith(("Generation", "CausalLM", "LMHeadModel")) and hasattr(transformers, name):
        loader = getattr(transformers, name)
    elif config.get("is_encoder_decoder"):
        loader = transformers.AutoModelForSeq2SeqLM
    else:
        loader = transformers.AutoModelForCausalLM
    # The fused kinds of attention leave out options such as a cap on the scores.
    options: dict[str, Any] = {"dtype": torch.float32, "attn_implementation": "eager"}
    if "auto_map" in config:
        options["trust_remote_code"] = trust_remote_code
    return loader.from_pretrained(folder, **options).eval()


def decoder_layers(model: Any) -> list[Any]:
    """Taken to be the decoder's list of modules with the most parameters."""
    modules = model.get_decoder().modules()
    lists = [module for module in modules if isinstance(module, torch.nn.ModuleList)]
    lists = lists or [m for m in model.modules() if isinstance(m, torch.nn.ModuleList)]
    return list(max(lists, key=lambda found: sum(p.numel() for p in found.parameters())))


def run_watching(layers: list[Any], count: int, run: Callable[[], Any]) -> tuple[Any, torch.Tensor]:
    """Gives the result of `run`, and what each layer gave for its `count` tokens."""
    outputs: list[torch.Tensor] = []

    def keep(_layer: Any, _inputs: Any, output: Any) -> None:
        first = output[0] if isinstance(output, tuple | list) else output
        outputs.append(first.reshape(count, -1).float().clone())

    hooks = [layer.register_forward_hook(keep) for layer in layers]
    with torch.inference_mode():
        result = run()
    for hook in hooks:
        hook.remove()
    return result, torch.stack(outputs)


def last_steps(logits: torch.Tensor) -> torch.Tensor:
    return logits[-STEPS:].double().log_softmax(-1).float()


def record_generation(model: Any, tokens: list[int]) -> Tensors:
    recorded = {"tokens": torch.tensor(tokens)}
    inputs = {"input_ids": recorded["tokens"][None]}
    if model.config.is_encoder_decoder:
        start = getattr(model.config, "decoder_start_token_id", None) or 0
        recorded["source"] = torch.tensor(tokens[: 1 - STEPS])
        recorded["tokens"] = torch.tensor([start, *tokens[1 - STEPS :]])
        inputs = {
            "input_ids": recorded["source"][None],
            "decoder_input_ids": recorded["tokens"][None],
        }
    result, recorded["layers"] = run_watching(
        decoder_layers(model), len(recorded["tokens"]), lambda: model(**inputs, use_cache=False)
    )
    return recorded | {"log_probabilities": last_steps(result.logits[0])}


def record_pooled(model: Any, tokens: list[int], modules: list[tuple[str, Path]]) -> Tensors:
    """Where the model tells two texts apart, the last third of the tokens are the second."""
    ids = torch.tensor(tokens)
    inputs, segments = {"input_ids": ids[None]}, torch.zeros_like(ids)
    if getattr(model.config, "type_vocab_size", 0) > 1:
        segments[len(ids) * 2 // 3 :] = 1
        inputs["token_type_ids"] = segments[None]
    result, layers = run_watching(decoder_layers(model), len(ids), lambda: model(**inputs))
    if hasattr(result, "logits"):
        pooled = result.logits[0]
    else:
        pooled = result.last_hidden_state[0] if modules else result.last_hidden_state[0].mean(0)
        for kind, folder in modules:
            pooled = run_module(kind, folder, pooled)
    return {"tokens": ids + segments * SECOND_SEGMENT, "pooled": pooled[None], "layers": layers}


def random_tokens(number: int, vocabulary: int, count: int) -> list[int]:
    # The first ids are for padding, which some models give no position.
    return random.Random(number).choices(range(3, vocabulary), k=count)


def save(prompts: list[Tensors], encode: Encode | None, output: Path) -> None:
    tensors = {"version": torch.tensor([VERSION])}
    for number, prompt in enumerate(prompts):
        tensors |= {f"prompt.{number}.{name}": tensor.clone() for name, tensor in prompt.items()}
    for number, text in enumerate(PROMPTS + TOKENIZER_TEXTS):
        if encode:
            tensors[f"text.{number}.bytes"] = torch.tensor(list(text.encode()))
            tensors[f"text.{number}.tokens"] = torch.tensor(encode(text))
    partial = output.with_name(output.name + ".partial")
    save_file(tensors, partial)
    partial.replace(output)


def record_module(model: Any, vocabulary: int, output: Path) -> None:
    """For a plain PyTorch module that maps tokens to logits, and has a list `layers`."""
    prompts = []
    for number, length in enumerate(PROMPT_LENGTHS):
        tokens = torch.tensor(random_tokens(number, vocabulary, length + STEPS - 1))
        logits, layers = run_watching(model.layers, len(tokens), functools.partial(model, tokens))
        prompts.append(
            {"tokens": tokens, "layers": layers, "log_probabilities": last_steps(logits)}
        )
    save(prompts, None, output)


def is_embedder(folder: Path) -> bool:
    """True also for a classifier, and for an encoder that declares no pooling."""
    config = json.loads((folder / "config.json").read_text())
    name = (config.get("architectures") or [""])[0]
    can_decode = config.get("model_type") in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    can_decode = can_decode or config.get("is_encoder_decoder") or "auto_map" in config
    is_bare = name.endswith("Model") and "LMHead" not in name
    is_bare_encoder = is_bare and ("type_vocab_size" in config or not can_decode)
    is_unmasked = config.get("use_bidirectional_attention") is True or not config.get(
        "is_causal", 1
    )
    has_other_head = name.endswith(("ForSequenceClassification", "ForMaskedLM"))
    return bool(read_modules(folder)) or is_bare_encoder or is_unmasked or has_other_head


def record(folder: Path, output: Path, trust_remote_code: bool = False) -> None:
    embeds = is_embedder(folder)
    model = load_model(folder, trust_remote_code, embeds)
    config = model.config.get_text_config()
    encode = load_encoder(folder, trust_remote_code)
    prompts = []
    for number, (text, length) in enumerate(zip(PROMPTS, PROMPT_LENGTHS, strict=True)):
        count = min(length + STEPS - 1, getattr(config, "max_position_embeddings", sys.maxsize))
        if encode:
            tokens = list(itertools.islice(itertools.cycle(encode(text)), count))
        else:
            tokens = random_tokens(number, config.vocab_size, count)
        if embeds:
            prompts.append(record_pooled(model, tokens, read_modules(folder)))
        else:
            prompts.append(record_generation(model, tokens))
    save(prompts, encode, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--trust-remote-code", action="store_true")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    record(arguments.folder, arguments.output, arguments.trust_remote_code)


if __name__ == "__main__":
    main()
