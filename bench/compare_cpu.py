#!/usr/bin/env python3
"""Time myna against llama.cpp and ik_llama.cpp on the CPU, and print a Markdown table.

    bench/compare_cpu.py --llama-cpp DIR --ik DIR --threads 2 MODEL.gguf...

Each DIR holds that peer's programs (llama-bench, llama-batched-bench, llama-completion). A round
runs every engine once, in an order that rotates, so that a noisy machine treats them alike.

A case is a prompt (pp512) or decoding (tg64), optionally after some tokens (tg64@8192) and for
several sequences (tg32@32x8), or `start`: from launching the program to its first token.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

Words = list[str | int | Path]


@dataclass(frozen=True)
class Case:
    prompt: int = 0
    generated: int = 0
    depth: int = 0
    sequences: int = 1

    def bench_flags(self) -> Words:
        return ["-p", self.prompt, "-n", self.generated, "-r", 1, "-o", "json"]


START = Case()
FIRST_TOKEN: Words = ["-p", "a", "-n", 1, "-c", 512]


def parse_case(name: str) -> Case:
    if name == "start":
        return START
    match = re.fullmatch(r"(pp|tg)([1-9]\d*)(?:@(\d+))?(?:x([1-9]\d*))?", name)
    if not match or (match[4] and (match[1] == "pp" or not match[3])):
        sys.exit(f"{name} is not a case: write pp512, tg64, tg64@8192, tg32@32x8 or start")
    count, depth, sequences = int(match[2]), int(match[3] or 0), int(match[4] or 1)
    return Case(count, 0, depth) if match[1] == "pp" else Case(0, count, depth, sequences)


def output_of(words: Words) -> str:
    command = [str(word) for word in words]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
    return result.stdout.decode(errors="replace")


def starts_a_second(words: Words) -> float:
    """A rate, so that more is better in every row."""
    began = time.perf_counter()
    output_of(words)
    return 1 / (time.perf_counter() - began)


class Engine(Protocol):
    name: str

    def speed(self, common: Words, case: Case) -> float | None:
        """Tokens a second, or None for a case that the engine has no program for."""


@dataclass
class Myna:
    program: Path
    device: str
    name: str = "myna"
    report: dict[str, Any] = field(default_factory=dict)

    def speed(self, common: Words, case: Case) -> float:
        common = [*common, "--device", self.device]
        self.report = {}
        if case == START:
            return starts_a_second([self.program, "run", *common, *FIRST_TOKEN])
        shape: Words = [*case.bench_flags(), "-d", case.depth, "-npl", case.sequences]
        self.report = json.loads(output_of([self.program, "bench", *common, *shape]))[0]
        return float(self.report["avg_ts"])


@dataclass
class Peer:
    name: str
    folder: Path
    # ik_llama.cpp has neither -d nor llama-completion, and repacks weights only when asked to.
    is_ik: bool = False
    repacks: bool = False

    def speed(self, common: Words, case: Case) -> float | None:
        if case == START:
            program = self.folder / "llama-completion"
            return None if self.is_ik else starts_a_second([program, *common, *FIRST_TOKEN])
        if case.sequences > 1:
            return self.batched_speed(common, case)
        flags = case.bench_flags()
        if self.is_ik and case.depth > 0:
            if case.prompt > 0:
                return None
            flags = [*Case().bench_flags(), "-gp", f"{case.depth},{case.generated}"]
        flags += ["-rtr", int(self.repacks)] if self.is_ik else ["-d", case.depth]
        output = output_of([self.folder / "llama-bench", *common, *flags, "-fa", 1])
        return float(re.findall(r'"avg_ts": *([\d.]+)', output)[0])

    def batched_speed(self, common: Words, case: Case) -> float:
        shape: Words = ["-npp", case.depth, "-ntg", case.generated, "-npl", case.sequences]
        shape += [
            "-c",
            2 * case.sequences * (case.depth + case.generated),
            *(["-rtr"] if self.repacks else []),
        ]
        output = output_of([self.folder / "llama-batched-bench", *common, *shape])
        rows = [line.split("|") for line in output.splitlines() if line.startswith("|")]
        return float(rows[-1][[cell.strip() for cell in rows[0]].index("S_TG t/s")])


def measure(
    engines: list[Engine], common: Words, case: Case, rounds: int
) -> dict[str, list[float]]:
    speeds: dict[str, list[float]] = {engine.name: [] for engine in engines}
    for turn in range(rounds):
        first = turn % len(engines)
        for engine in engines[first:] + engines[:first]:
            if (speed := engine.speed(common, case)) is not None:
                speeds[engine.name].append(speed)
    return speeds


def summary(speeds: list[float]) -> str:
    if not speeds:
        return ""
    middle = statistics.median(speeds)
    return f"{middle:.3g} ±{(max(speeds) - min(speeds)) / 2 / middle:.0%}"


def limits(report: dict[str, Any]) -> list[str]:
    """The share of the read bandwidth that myna reached, and its peak memory."""
    share = report.get("bandwidth_share")
    return [f"{share:.0%}" if share else "", f"{report['peak_memory'] >> 20}" if report else ""]


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--myna", type=Path, default=Path(__file__).parent.parent / "build/myna")
    parser.add_argument("--device", default="cpu", help="such as cpu:avx2")
    parser.add_argument("--llama-cpp", type=Path, metavar="DIR")
    parser.add_argument("--ik", type=Path, metavar="DIR")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--case", action="append", help="default: pp512 and tg64")
    arguments = parser.parse_args()
    if not arguments.llama_cpp and not arguments.ik:
        parser.error("name a peer with --llama-cpp or --ik")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    myna = Myna(arguments.myna, arguments.device)
    engines: list[Engine] = [myna]
    if arguments.llama_cpp:
        engines.append(Peer("llama.cpp", arguments.llama_cpp))
    if arguments.ik:
        engines.append(Peer("ik", arguments.ik, is_ik=True))
        engines.append(Peer("ik -rtr", arguments.ik, is_ik=True, repacks=True))

    heading = ["case", "model", *(engine.name for engine in engines), "ratio", "bandwidth", "MiB"]
    print_row(heading)
    print_row(["---"] * len(heading))
    ratios: dict[str, list[float]] = {}
    cases = {name: parse_case(name) for name in arguments.case or ["pp512", "tg64"]}
    for name, case in cases.items():
        for model in arguments.models:
            common: Words = ["-m", model, "-t", arguments.threads]
            speeds = measure(engines, common, case, arguments.rounds)
            ours, *peers = (statistics.median(found) for found in speeds.values() if found)
            if peers:
                ratios.setdefault(name, []).append(ours / max(peers))
            ratio = f"{ratios[name][-1]:.2f}" if peers else ""
            print_row(
                [name, model.stem, *map(summary, speeds.values()), ratio, *limits(myna.report)]
            )
    print(
        "\nMedians in tokens (or starts) a second, ± half the range. Ratios are to the best peer."
    )
    for name, found in ratios.items():
        print(
            f"{name}: geometric mean {statistics.geometric_mean(found):.2f}, least {min(found):.2f}"
        )


if __name__ == "__main__":
    main()
