#!/usr/bin/env python3
"""Measures size against KL divergence for myna's quantizer and for llama-quantize.

Both start from one file and one importance matrix, and `myna perplexity` scores all results.
Prints a Markdown table. What is already in the work folder is not made again.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEER, MIX, FITTED = "llama-quantize", "myna --type", "myna --size"


@dataclass(frozen=True)
class Result:
    mix: str
    maker: str
    size: int
    divergence: float
    error: float
    agreement: float


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr[-2000:])
    return done.stdout


class Study:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.folder = options, options.work
        self.folder.mkdir(parents=True, exist_ok=True)
        self.threads = ["-t", options.threads]
        self.base, self.logits = self.folder / "base.gguf", self.folder / "base.logits"
        self.importance = self.folder / "importance.gguf"
        calibration = ["-f", options.calibration, "--chunks", options.calibration_chunks]
        text = ["-f", options.text, "--chunks", options.chunks]
        self.make(self.base, "convert", options.model, "--type", "F16", "-o")
        self.make(self.importance, "imatrix", self.base, *calibration, "-o")
        self.make(self.logits, "perplexity", self.base, *text, "--save-all-logits")

    def make(self, output: Path, command: str, *arguments: object) -> None:
        if not output.exists():
            run(self.options.myna, command, *self.threads, *arguments, output)

    def quantize(self, mix: str, maker: str, path: Path, size: int) -> None:
        weighted = ["--imatrix", self.importance, self.base]
        if maker == PEER:
            run(self.options.llama_quantize, *weighted, path, mix, self.options.threads)
        else:
            choice = ["--type", mix] if maker == MIX else ["--size", str(size)]
            self.make(path, "convert", *weighted, *choice, "-o")

    def measure(self, mix: str, maker: str, size: int = 0) -> Result:
        path = self.folder / f"{mix}-{maker.split('-')[-1]}.gguf"
        report = path.with_suffix(".json")
        if not report.exists():
            self.quantize(mix, maker, path, size)
            against = ["--kl-divergence", "--kl-divergence-base", self.logits, "--json"]
            report.write_text(run(self.options.myna, "perplexity", path, *self.threads, *against))
        scores = json.loads(report.read_text())
        keys = ("kl_divergence", "kl_divergence_error", "top1_agreement")
        return Result(mix, maker, path.stat().st_size, *(scores[key] for key in keys))


def plot(results: list[Result], title: str, path: Path) -> None:
    import matplotlib.pyplot as pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for maker, marker in (PEER, "s"), (MIX, "o"), (FITTED, "^"):
        own = sorted((r for r in results if r.maker == maker), key=lambda r: r.size)
        axes.plot(
            [r.size / 1e6 for r in own], [r.divergence for r in own], marker=marker, label=maker
        )
    for r in results:
        if r.maker == MIX:
            axes.annotate(r.mix, (r.size / 1e6, r.divergence), (6, 6), textcoords="offset points")
    axes.set(title=title, xlabel="file size (MB)", ylabel="KL divergence", yscale="log")
    axes.margins(0.1)
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--calibration", type=Path, required=True, help="text for the imatrix")
    parser.add_argument("--text", type=Path, required=True, help="another text, to score on")
    parser.add_argument("--chunks", type=int, default=20, help="of 512 tokens, to score on")
    parser.add_argument("--calibration-chunks", type=int, default=100)
    parser.add_argument("--mixes", default="Q8_0,Q4_K_M,IQ4_XS,IQ2_XS,IQ1_S")
    parser.add_argument("--fit", default="Q4_K_M", help="the mixes whose sizes --size gets")
    parser.add_argument("--llama-quantize")
    parser.add_argument("--myna", default=ROOT / "build" / "myna")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "quality")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="an SVG file to draw; needs matplotlib")
    options = parser.parse_args()

    study, results = Study(options), []
    print("| mix | made by | MB | KL divergence | top-1 agreement |\n|---|---|---|---|---|")
    for mix in options.mixes.split(","):
        rows = [study.measure(mix, PEER)] if options.llama_quantize else []
        rows.append(study.measure(mix, MIX))
        if mix in options.fit.split(","):
            rows.append(study.measure(mix, FITTED, rows[-1].size))
        for r in rows:
            scores = f"{r.divergence:.3g} ± {r.error:.2g} | {r.agreement:.1%}"
            print(f"| {mix} | {r.maker} | {r.size / 1e6:.1f} | {scores} |", flush=True)
        results += rows
    if options.plot:
        plot(results, options.model, options.plot)


if __name__ == "__main__":
    main()
