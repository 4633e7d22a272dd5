#!/usr/bin/env python3
"""Measures speculation through `myna run`, with and without drafts in turn.

    bench/speculation.py acceptance openai-community/gpt2 -md distilbert/distilgpt2
    bench/speculation.py copy HuggingFaceTB/SmolLM2-135M-Instruct
    bench/speculation.py worst openai-community/gpt2 -md distilbert/distilgpt2
    bench/speculation.py verify llama-3.2-1b-Q4_K_M.gguf

Other flags go to myna.
"""

import argparse
import json
import re
import statistics
import subprocess
from dataclasses import dataclass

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

    @property
    def step_seconds(self) -> float:
        return (self.tokens - 1) / self.speed / (self.tokens - 1 - self.kept)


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


def measure_verify(runs: Runs) -> None:
    """A bias makes the model repeat one token, so that every step checks a full draft."""
    prompt = " a" * 16
    command = [runs.myna, "tokenize", runs.model, "--ids", "-p", prompt]
    token = json.loads(subprocess.check_output(command))[-1]
    pairs = runs.pairs(
        "-p", prompt, "-n", str(runs.tokens), "-l", f"{token}+1000", *fixed_length(4)
    )
    for plain, drafted in pairs:
        print(f"{1e3 * plain.step_seconds:.2f} -> {1e3 * drafted.step_seconds:.2f} ms a step")
    ratio = statistics.median(b.step_seconds / a.step_seconds for a, b in pairs)
    print(f"checking 4 drafted tokens takes {ratio:.2f} plain steps")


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
    parser.add_argument(
        "--tokens", type=int, default=26, help="of each reply of verify; a GPU needs hundreds"
    )
    given, flags = parser.parse_known_args()
    drafter = ["-md", given.draft_model] if given.draft_model else ["--spec-default"]
    measures[given.measure](
        Runs(given.myna, given.model, flags, drafter, given.rounds, given.tokens)
    )


if __name__ == "__main__":
    main()
