#!/usr/bin/env python3
"""Measures speculation with and without drafts in turn.

    bench/speculation.py acceptance openai-community/gpt2 -md distilbert/distilgpt2
    bench/speculation.py copy HuggingFaceTB/SmolLM2-135M-Instruct
    bench/speculation.py worst openai-community/gpt2 -md distilbert/distilgpt2
    bench/speculation.py verify llama-3.2-1b-Q4_K_M.gguf

Other flags go to myna.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from servers import serving

PASSAGE = (
    "The harbour at Kilmory dries at low water, and visiting boats should wait outside until two "
    "hours before the top of the tide. A row of yellow buoys marks the channel, which bends "
    "to the north beside the old lime kiln. Fuel is sold on weekday mornings, fresh water is free, "
    "and the key to the showers hangs in the bakery. In a westerly gale the pier gives little "
    "shelter, so skippers who can take the ground usually dry out against the inner wall instead."
)
OPENINGS = ["The history of the city", "She opened the door and", "In recent years, scientists"]


@dataclass
class Reply:
    text: str
    tokens: int
    speed: float
    kept: int
    drafted: int


@dataclass
class Runs:
    myna: str
    model: str
    flags: list[str]
    drafter: list[str]
    rounds: int
    tokens: int

    def reply(self, *flags: str) -> Reply:
        command = [self.myna, "run", self.model, "-no-cnv", "--ignore-eos", "-c", "1024", "-s", "1"]
        result = subprocess.run(
            [*command, *self.flags, *flags], capture_output=True, text=True, check=True
        )
        speed = re.search(r"reply: (\d+) tokens, ([\d.]+)", result.stderr)
        assert speed, result.stderr
        drafts = re.search(r"drafts: (\d+) of (\d+)", result.stderr)
        kept, drafted = map(int, drafts.groups()) if drafts else (0, 0)
        return Reply(result.stdout, int(speed[1]), float(speed[2]), kept, drafted)

    def pairs(self, *flags: str) -> list[tuple[Reply, Reply]]:
        """Each is without drafts and then with them."""
        pairs = [
            (self.reply(*flags), self.reply(*flags, *self.drafter)) for _ in range(self.rounds)
        ]
        assert all(plain.text == drafted.text for plain, drafted in pairs), "a reply changed"
        return pairs


def fixed_length(length: int) -> list[str]:
    return ["--spec-draft-n-min", str(length), "--spec-draft-n-max", str(length)]


def unshaped(temperature: int) -> list[str]:
    return ["--temp", str(temperature), "--top-k", "0", "--top-p", "1", "--min-p", "0"]


def print_speeds(pairs: list[tuple[Reply, Reply]]) -> None:
    for plain, drafted in pairs:
        kept = f"{drafted.kept} of {drafted.drafted} kept"
        print(f"{plain.speed:.1f} -> {drafted.speed:.1f} tokens/s, {kept}")
    print(f"median ratio {statistics.median(b.speed / a.speed for a, b in pairs):.3f}")


def measure_acceptance(runs: Runs) -> None:
    for mode in ("probabilistic", "greedy"):
        flags = [*runs.drafter, *fixed_length(1), *unshaped(1), "--spec-draft-sampling", mode]
        replies = [runs.reply("-p", opening, "-n", "100", *flags) for opening in OPENINGS]
        kept, drafted = sum(r.kept for r in replies), sum(r.drafted for r in replies)
        print(f"{mode}: {kept} of {drafted} kept, {kept / drafted:.0%}")


def measure_copy(runs: Runs) -> None:
    prompt = f"Original:\n{PASSAGE}\n\nAn exact copy:\n{PASSAGE[:28]}"
    print_speeds(runs.pairs("-p", prompt, "-n", "90", "--temp", "0"))


def measure_worst(runs: Runs) -> None:
    """At a high temperature, the likeliest token is hardly ever the one that is drawn."""
    flags = ["-p", PASSAGE, "-n", "200", *unshaped(3), "--spec-draft-sampling", "greedy"]
    print_speeds(runs.pairs(*flags))


def copy_with_two_words(source: str, target: Path) -> None:
    """With one value of its last norm left, a model's best token is one of only two."""
    import gguf

    shutil.copyfile(source, target)
    (norm,) = (t for t in gguf.GGUFReader(target, "r+").tensors if t.name == "output_norm.weight")
    norm.data[1:] = 0


def served_reply(url: str, tokens: int) -> Reply:
    body = {"prompt": PASSAGE, "n_predict": tokens, "temperature": 0, "ignore_eos": True}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{url}/completion", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        reply = json.load(response)
    timings = reply["timings"]
    speed = (tokens - 1) / timings["predicted_ms"] * 1e3
    drafts = timings.get("draft_n_accepted", 0), timings.get("draft_n", 0)
    return Reply(reply["content"], tokens, speed, *drafts)


def measure_verify(runs: Runs) -> None:
    """The GGUF file is made to repeat itself, so that nearly every step checks a full draft."""
    with tempfile.TemporaryDirectory() as folder:
        copy_with_two_words(runs.model, Path(folder) / "model.gguf")
        serve = [runs.myna, "serve", "-m", f"{folder}/model.gguf", "-c", 2048, *runs.flags]
        with serving(serve) as one, serving([*serve, *runs.drafter, *fixed_length(4)]) as other:
            # The first pair warms the servers up.
            pairs = [
                (served_reply(one, runs.tokens), served_reply(other, runs.tokens))
                for _ in range(runs.rounds + 1)
            ][1:]
    ratios = []
    for plain, drafted in pairs:
        checks = drafted.drafted / 4
        others = drafted.tokens - 1 - drafted.kept - checks
        step = 1 / plain.speed
        check = ((drafted.tokens - 1) / drafted.speed - others * step) / checks
        print(f"{1e3 * step:.2f} -> {1e3 * check:.2f} ms a step, over {checks:.0f} drafts")
        ratios.append(check / step)
    print(f"checking 4 drafted tokens takes {statistics.median(ratios):.2f} plain steps")


def main() -> None:
    measures = {
        "acceptance": measure_acceptance,
        "copy": measure_copy,
        "worst": measure_worst,
        "verify": measure_verify,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model")
    parser.add_argument("-md", dest="draft_model", help="in place of the n-gram lookup")
    parser.add_argument("--myna", default="build/myna")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=200, help="of each reply of verify")
    given, flags = parser.parse_known_args()
    drafter = ["-md", given.draft_model] if given.draft_model else ["--spec-default"]
    measures[given.measure](
        Runs(given.myna, given.model, flags, drafter, given.rounds, given.tokens)
    )


if __name__ == "__main__":
    main()
