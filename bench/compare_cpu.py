#!/usr/bin/env python3
"""Time myna against llama.cpp and ik_llama.cpp on the CPU, and print a Markdown table.

    bench/compare_cpu.py --llama-cpp DIR --ik DIR --threads 2 MODEL.gguf...

Each DIR holds that peer's llama-bench and llama-batched-bench, with llama.cpp's llama-completion
and ik_llama.cpp's llama-sweep-bench. A round runs every engine once, in an order that rotates, so
that a noisy machine treats them alike.

A case is a prompt (pp512), decoding (tg64) or both in one launch (pp512+tg64), optionally after
some tokens (tg64@8192) and for several sequences (tg32@32x8); or `start`, from launching the
program to its first token.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from cpu_engines import START, Engine, IkLlamaCpp, LlamaCpp, Myna, Run, Words
from ratio_chart import ratio_chart

OURS = "myna"


@dataclass(frozen=True)
class Sample:
    case: str
    model: str
    engine: str
    speed: float
    # Of myna's alone: the share of the measured limit, and peak and allowed bytes of memory.
    share: float | None = None
    memory: int = 0
    memory_allowed: int = 0


def parse_run(name: str) -> Run:
    if name == "start":
        return START
    count = r"([1-9]\d*)"
    match = re.fullmatch(rf"(?:pp{count}\+?)?(?:tg{count})?(?:@{count}(?:x{count})?)?", name)
    if not match or not (match[1] or match[2]) or (match[1] and match[4]):
        sys.exit(f"{name} is not a case: write pp512, pp512+tg64@8192, tg32@32x8 or start")
    return Run(int(match[1] or 0), int(match[2] or 0), int(match[3] or 0), int(match[4] or 1))


def measure(engine: Engine, model: Path, threads: int, run: Run) -> Iterator[Sample]:
    common: Words = ["-m", model, "-t", threads]
    for index, speed in enumerate(engine.speeds(common, run)):
        names = (run.cases()[index], model.stem, engine.name)
        if isinstance(engine, Myna) and engine.reports:
            report = engine.reports[index]
            share = report["bandwidth_share"] or report["arithmetic_share"]
            allowed = engine.memory_allowed(model, run)
            yield Sample(*names, speed, share, report["peak_memory"], allowed)
        else:
            yield Sample(*names, speed)


@dataclass
class Cell:
    """All that was measured of one case on one model."""

    samples: list[Sample]

    def speeds(self, engine: str) -> list[float]:
        return [sample.speed for sample in self.samples if sample.engine == engine]

    def summary(self, engine: str) -> str:
        speeds = self.speeds(engine)
        if not speeds:
            return ""
        middle = statistics.median(speeds)
        text = f"{middle:,.0f}" if middle >= 99.95 else f"{middle:#.3g}"
        spread = (max(speeds) - min(speeds)) / 2 / middle
        return f"{text} ±{spread:.0%}" if len(speeds) > 1 else text

    def ratio(self) -> float | None:
        medians = {s.engine: statistics.median(self.speeds(s.engine)) for s in self.samples}
        ours = medians.pop(OURS, None)
        return ours / max(medians.values()) if ours and medians else None

    def limits(self) -> list[str]:
        shares = [sample.share for sample in self.samples if sample.share]
        worst = max(self.samples, key=lambda sample: sample.memory)
        return [
            f"{statistics.median(shares):.0%}" if shares else "",
            f"{worst.memory >> 20:,} / {worst.memory_allowed >> 20:,}" if worst.memory else "",
        ]


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |")


def report(samples: list[Sample]) -> dict[str, dict[str, float]]:
    """Prints the table, and gives the ratios by case and model."""
    cases: dict[str, dict[str, Cell]] = {}
    for sample in samples:
        cases.setdefault(sample.case, {}).setdefault(sample.model, Cell([])).samples.append(sample)
    engines = sorted({sample.engine for sample in samples}, key=lambda name: (name != OURS, name))
    heading = ["case", "model", *engines, "ratio", "of limit", "MiB / allowed"]
    print_row(heading)
    print_row(["---"] * len(heading))
    ratios: dict[str, dict[str, float]] = {}
    for case, cells in cases.items():
        for model, cell in cells.items():
            if ratio := cell.ratio():
                ratios.setdefault(case, {})[model] = ratio
            shown = f"{ratio:.2f}" if ratio else ""
            print_row([case, model, *map(cell.summary, engines), shown, *cell.limits()])
    print("\nMedians in tokens (or starts) a second ± half the range. Ratios are to the best peer.")
    for case, found in ratios.items():
        mean = statistics.geometric_mean(found.values())
        print(f"{case}: geometric mean {mean:.2f}, least {min(found.values()):.2f}")
    return ratios


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--myna", type=Path, default=Path(__file__).parent.parent / "build/myna")
    parser.add_argument("--device", default="cpu", help="such as cpu:avx2")
    parser.add_argument("--llama-cpp", type=Path, metavar="DIR")
    parser.add_argument("--ik", type=Path, metavar="DIR")
    parser.add_argument("--repack", choices=["off", "on", "both"], default="both", help="ik's -rtr")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--case", action="append", help="default: pp512+tg64")
    parser.add_argument(
        "--samples", type=Path, metavar="FILE", help="add to these JSON lines, and report on all"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios as SVG")
    arguments = parser.parse_args()
    if not arguments.models and not arguments.samples:
        parser.error("name a model, or the --samples of earlier runs")
    if arguments.models and not arguments.llama_cpp and not arguments.ik:
        parser.error("name a peer with --llama-cpp or --ik")
    return arguments


def chosen_engines(arguments: argparse.Namespace) -> list[Engine]:
    engines: list[Engine] = [Myna(arguments.myna.resolve(), arguments.device, OURS)]
    if arguments.llama_cpp:
        engines.append(LlamaCpp(arguments.llama_cpp.resolve()))
    if arguments.ik and arguments.repack != "on":
        engines.append(IkLlamaCpp(arguments.ik.resolve(), False, "ik"))
    if arguments.ik and arguments.repack != "off":
        engines.append(IkLlamaCpp(arguments.ik.resolve(), True, "ik -rtr"))
    return engines


def interleave(arguments: argparse.Namespace) -> Iterator[Sample]:
    engines = chosen_engines(arguments)
    for run in [parse_run(name) for name in arguments.case or ["pp512+tg64"]]:
        for model in arguments.models:
            for turn in range(arguments.rounds):
                first = turn % len(engines)
                for engine in engines[first:] + engines[:first]:
                    yield from measure(engine, model.absolute(), arguments.threads, run)


def main() -> None:
    arguments = parse_arguments()
    kept = arguments.samples
    lines = kept.read_text().splitlines() if kept and kept.exists() else []
    samples = [Sample(**json.loads(line)) for line in lines]
    for sample in interleave(arguments):
        samples.append(sample)
        print(f"{sample.case} {sample.model} {sample.engine}: {sample.speed:.4g}", file=sys.stderr)
        if kept:
            with kept.open("a") as file:
                file.write(json.dumps(asdict(sample)) + "\n")
    ratios = report(samples)
    if arguments.chart:
        if not ratios:
            sys.exit("there is nothing to draw: no case has both myna and a peer")
        arguments.chart.write_text(ratio_chart("myna's speed over the better peer's", ratios))


if __name__ == "__main__":
    main()
