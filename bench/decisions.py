#!/usr/bin/env python3
"""Times ten short questions about a long state against one, through POST /v1/systemone.

The two kinds of request take turns, and each has a state of its own, so none gains from another.
Flags that this script does not know go to the server.
"""

import argparse
import json
import random
import statistics
import time
import urllib.request
from pathlib import Path
from typing import Any

from servers import MYNA, serving

STORY = "the job disk was full and then it failed again while a user tried to save one file"
TOPICS = ["disk", "network", "user", "backup", "cost", "time", "file", "server", "power", "clock"]


def post(url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def make_state(url: str, tokens: int, seed: int) -> str:
    text = f"{seed} " + " ".join(random.Random(seed).choices(STORY.split(), k=tokens))
    ids = post(f"{url}/tokenize", {"content": text})["tokens"][:tokens]
    return str(post(f"{url}/detokenize", {"tokens": ids})["content"])


def seconds_to_answer(url: str, state: str, count: int) -> float:
    questions = {f"Is it about the {topic}?": {"type": "noul"} for topic in TOPICS[:count]}
    start = time.perf_counter()
    post(f"{url}/v1/systemone", {"state": state, "questions": questions})
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", type=Path)
    parser.add_argument("--state-tokens", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments, flags = parser.parse_known_args()
    times: dict[int, list[float]] = {1: [], 10: []}
    with serving([MYNA, "serve", "-m", arguments.model, *flags]) as url:
        seconds_to_answer(url, "Warm up.", 1)
        for seed, count in enumerate([*times] * arguments.rounds):
            state = make_state(url, arguments.state_tokens, seed)
            times[count].append(seconds_to_answer(url, state, count))
    one, ten = map(statistics.median, times.values())
    print(f"one question {one:.3f} s, ten questions {ten:.3f} s, ratio {ten / one:.2f}")


if __name__ == "__main__":
    main()
