#!/usr/bin/env python3
"""Compares myna serve with llama-server under many clients at once.

Each client streams completions of random token ids, one after another. The servers take turns, and
each round starts them afresh with the same flags and prompts. No two prompts share a prefix.
"""

import argparse
import itertools
import json
import math
import os
import random
import statistics
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from servers import MYNA, serving

# Random weights choose stray bytes, and llama-server fails a reply that is not UTF-8.
NO_STRAY_BYTES = [[token, False] for token in range(94, 260)]


@dataclass
class Result:
    tokens_per_second: float
    median_gap_ms: float
    p99_gap_ms: float
    longest_gap_ms: float
    median_first_token_ms: float


def stream(url: str, prompt: list[int], length: int) -> list[float]:
    """The time of sending, and then that of each token."""
    body = {"prompt": prompt, "n_predict": length, "ignore_eos": True, "stream": True, "seed": 1}
    body |= {"logit_bias": NO_STRAY_BYTES}
    request = urllib.request.Request(
        f"{url}/completion", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    times = [time.perf_counter()]
    last = {}
    with urllib.request.urlopen(request) as response:
        for line in response:
            if line.startswith(b"data: {"):
                last = json.loads(line.removeprefix(b"data: "))
                if last.get("stop") is False:
                    times.append(time.perf_counter())
    if (last.get("tokens_evaluated"), last.get("tokens_predicted")) != (len(prompt), length):
        raise SystemExit(f"{url} did other work than was asked for: {last}")
    return times


def measure(url: str, clients: list[list[list[int]]], length: int) -> Result:
    stream(url, [1, 2, 3], 2)  # Touches the weights.
    with ThreadPoolExecutor(len(clients)) as pool:
        started = time.perf_counter()
        timed = pool.map(lambda prompts: [stream(url, p, length) for p in prompts], clients)
        streams = list(itertools.chain.from_iterable(timed))
        seconds = time.perf_counter() - started
    gaps = sorted(1e3 * (b - a) for times in streams for a, b in itertools.pairwise(times[1:]))
    return Result(
        tokens_per_second=len(streams) * length / seconds,
        median_gap_ms=statistics.median(gaps),
        p99_gap_ms=gaps[math.ceil(0.99 * len(gaps)) - 1],
        longest_gap_ms=gaps[-1],
        median_first_token_ms=statistics.median(1e3 * (times[1] - times[0]) for times in streams),
    )


def parse_arguments() -> argparse.Namespace:
    peer = Path(os.environ.get("MYNA_LLAMA_BIN", "")) / "llama-server"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--myna", default=MYNA, help="the program")
    parser.add_argument("--llama-server", default=peer, help="the peer")
    parser.add_argument("--clients", type=int, default=16, help="also the servers' -np")
    parser.add_argument("--requests", type=int, default=1, help="from each client")
    parser.add_argument("--prompt", type=int, default=512, help="tokens in")
    parser.add_argument("--reply", type=int, default=128, help="tokens out")
    parser.add_argument("--rounds", type=int, default=3, help="the medians over them are compared")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for each server")
    parser.add_argument("--gpu-layers", default="0", help="the servers' -ngl")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    numbers = itertools.count(4)
    clients = [
        [
            [first, *random.Random(first).choices(range(4, 256), k=options.prompt - 1)]
            for first in itertools.islice(numbers, options.requests)
        ]
        for _ in range(options.clients)
    ]
    # llama-server gives each client an equal share, in steps of 256 tokens.
    context = options.clients * math.ceil((options.prompt + options.reply + 1) / 256) * 256
    flags = ["-m", options.model, "-np", options.clients, "-c", context]
    flags += ["-t", options.threads, "-ngl", options.gpu_layers]
    programs = {"myna": [options.myna, "serve"], "llama-server": [options.llama_server]}
    results: dict[str, list[Result]] = {name: [] for name in programs}
    for _, (name, program) in itertools.product(range(options.rounds), programs.items()):
        with serving([*program, *flags]) as url:
            results[name].append(measure(url, clients, options.reply))
        figures = {key: round(value, 2) for key, value in asdict(results[name][-1]).items()}
        print(json.dumps({"server": name} | figures), flush=True)
    for figure in ["tokens_per_second", "p99_gap_ms"]:
        ours, theirs = (statistics.median(asdict(r)[figure] for r in rs) for rs in results.values())
        print(f"{figure}: myna {ours:.1f}, llama-server {theirs:.1f}, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
