#!/usr/bin/env python3
"""Checks that lm-evaluation-harness scores a model through myna as it does through transformers.

Three small tasks, made up here, cover its three kinds of request: a choice among endings, the
perplexity of whole texts, and greedy generation. Needs `pip install "lm-eval[api,hf]"`.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import lm_eval
from servers import MYNA, serving

TOLERANCE = 1e-3  # In the log-probability of an ending or a text.
CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Peru": "Lima",
    "Kenya": "Nairobi",
    "Iceland": "Reykjavík",
    "Canada": "Ottawa",
    "Colombia": "Bogotá",
    "Egypt": "Cairo",
}


def make_tasks(folder: Path) -> list[dict[str, Any]]:
    cities = list(CAPITALS.values())
    rows = [
        {"start": f"The capital of {country} is", "cities": (cities * 2)[i : i + 3], "city": city}
        for i, (country, city) in enumerate(CAPITALS.items())
    ]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    common = {
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": {"test": str(folder / "rows.jsonl")},
            "cache_dir": str(folder),
        },
        "test_split": "test",
        "doc_to_text": "start",
        "doc_to_target": "city",
    }
    until = {"until": ["."], "max_gen_toks": 8, "do_sample": False}
    tasks: dict[str, tuple[dict[str, Any], str]] = {
        "multiple_choice": ({"doc_to_choice": "cities"}, "acc"),
        "loglikelihood_rolling": ({"doc_to_target": "{{start}} {{city}}."}, "word_perplexity"),
        "generate_until": ({"generation_kwargs": until}, "exact_match"),
    }
    return [
        common | settings | {"task": kind, "output_type": kind, "metric_list": [{"metric": metric}]}
        for kind, (settings, metric) in tasks.items()
    ]


def flattened(value: Any) -> list[Any]:
    is_nested = isinstance(value, list | tuple)
    return [leaf for item in value for leaf in flattened(item)] if is_nested else [value]


def evaluate(back_end: str, arguments: dict[str, Any]) -> list[Any]:
    """Prints the scores, and gives every log-probability, greedy flag and text behind them."""
    with tempfile.TemporaryDirectory() as folder:
        run = lm_eval.simple_evaluate(
            back_end,
            arguments,
            tasks=make_tasks(Path(folder)),
            batch_size=4,
            device="cpu",
            bootstrap_iters=0,
        )
    for task, scores in sorted(run["results"].items()):
        shown = {name: score for name, score in scores.items() if isinstance(score, float)}
        print(back_end, task, json.dumps(shown))
    return flattened(
        [sample["resps"] for _, samples in sorted(run["samples"].items()) for sample in samples]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", default="openai-community/gpt2", help="a hub name or a folder"
    )
    parser.add_argument("--myna", default=MYNA, help="the program")
    options = parser.parse_args()

    with serving([options.myna, "serve", "-m", options.model, "-ctk", "f32", "-ctv", "f32"]) as url:
        arguments = {
            "model": options.model,
            "base_url": f"{url}/v1/completions",
            "tokenizer_backend": "remote",
        }
        served = evaluate("local-completions", arguments)
    reference = evaluate("hf", {"pretrained": options.model, "dtype": "float32"})

    pairs = list(zip(served, reference, strict=True))
    error = max(abs(ours - theirs) for ours, theirs in pairs if isinstance(theirs, float))
    unequal = [pair for pair in pairs if not isinstance(pair[1], float) and pair[0] != pair[1]]
    print(f"{len(pairs)} answers; largest log-probability error {error:.1e}; unequal: {unequal}")
    raise SystemExit(error > TOLERANCE or bool(unequal))


if __name__ == "__main__":
    main()
