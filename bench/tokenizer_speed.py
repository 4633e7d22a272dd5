"""Times `myna tokenize` against the `tokenizers` library, and the loading of large vocabularies.

Times are processor time on one thread, the least of a few runs. The ids must agree.
"""

import argparse
import json
import os
import random
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import gguf
import huggingface_hub
from tokenizers import Tokenizer

MODELS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
]
MEGABYTE = 1_000_000


def make_texts(size: int) -> dict[str, str]:
    generator = random.Random(1)
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = "".join(file.read_text(errors="replace") for file in sources)
    han = [chr(code) for code in range(0x4E00, 0x5600)] + ["，", "。"] * 100
    return {
        "source code": code[:size],
        "Chinese": "".join(generator.choices(han, k=size // 3)),
        "no spaces": "".join(generator.choices("etaoinshrdlucmfw", k=size)),
        "one letter": "a" * size,
    }


def run_myna(myna: Path, model: Path, text: str, runs: int) -> tuple[float, float, list[int]]:
    """Seconds, peak resident MiB and the ids, for the whole process."""
    with tempfile.TemporaryDirectory() as folder:
        file, usage = Path(folder, "text"), Path(folder, "usage")
        file.write_bytes(text.encode())
        # A child of Python would report its parent's memory as its own peak.
        measure = ["/usr/bin/time", "-f", "%M", "-o", str(usage)]
        command = [str(myna), "tokenize", "-m", str(model), "-f", str(file), "--ids", "--no-escape"]
        seconds = []
        for _ in range(runs):
            child = subprocess.Popen(measure + command, stdout=subprocess.PIPE)
            assert child.stdout is not None
            output = child.stdout.read()
            _, status, used = os.wait4(child.pid, 0)
            assert status == 0, command
            seconds.append(used.ru_utime + used.ru_stime)
        return min(seconds), int(usage.read_text()) / 1024, json.loads(output)


def run_library(folder: Path, text: str, runs: int) -> tuple[float, list[int]]:
    seconds = []
    for _ in range(runs):
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        start = time.process_time()
        # The library's fastest call: it keeps no offsets.
        (encoding,) = tokenizer.encode_batch_fast([text])
        seconds.append(time.process_time() - start)
    return min(seconds), encoding.ids


def compare(myna: Path, name: str, runs: int) -> None:
    folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=["tokenizer*"]))
    loading, _, _ = run_myna(myna, folder, "a", runs)
    larger = make_texts(4 * MEGABYTE)
    for kind, text in make_texts(MEGABYTE).items():
        seconds, _, ids = run_myna(myna, folder, text, runs)
        theirs, their_ids = run_library(folder, text, runs)
        assert ids == their_ids, f"{name} differs on {kind}"
        ours, ours_larger = seconds - loading, run_myna(myna, folder, larger[kind], 1)[0] - loading
        cells = [f"{1000 * value:.0f}" for value in (ours, ours_larger, theirs)]
        print(f"| {name} | {kind} | {' | '.join(cells)} | {theirs / ours:.1f}x |", flush=True)


def write_vocabulary(path: Path, size: int) -> None:
    """A byte-level BPE vocabulary of random merges, with tokens about as long as real ones."""
    generator = random.Random(1)
    tokens = [chr(code) for code in [*range(33, 127), *range(161, 173), *range(174, 324)]]
    known, merges, short = set(tokens), [], tokens[:]
    while len(tokens) < size:
        left, right = generator.choices(short, k=2)
        if left + right not in known:
            known.add(left + right)
            tokens.append(left + right)
            merges.append(f"{left} {right}")
            short += [left + right] * (len(left + right) <= 4)
    writer = gguf.GGUFWriter(path, "qwen2")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(tokens)
    writer.add_token_types([1] * size)
    writer.add_token_merges(merges)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--myna", type=Path, default=Path("build/myna"))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("models", nargs="*", default=MODELS)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    print("| tokenizer | text | myna, 1 MB (ms) | 4 MB | tokenizers, 1 MB | ratio |")
    print("|---|---|--:|--:|--:|--:|")
    for name in arguments.models:
        compare(arguments.myna, name, arguments.runs)

    print("\n| GGUF vocabulary | whole process (ms) | peak memory (MiB) |\n|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for size in (150_000, 250_000):
            write_vocabulary(Path(folder, "vocabulary.gguf"), size)
            path = Path(folder, "vocabulary.gguf")
            seconds, peak, _ = run_myna(arguments.myna, path, "a", arguments.runs)
            print(f"| {size:,} | {1000 * seconds:.0f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
