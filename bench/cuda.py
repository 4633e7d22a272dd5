#!/usr/bin/env python3
"""Build myna for this machine's GPU, check it, and print its speeds as Markdown tables.

    bench/cuda.py --models FOLDER [--myna PROGRAM] [--only PART...]

The benchmark models (53 GB) are generated into FOLDER where they are missing. The accuracy part
needs torch and transformers. Exits with 1 if a check fails; a speed never does that.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Words = list[str | int | Path]
PARTS = ["selftest", "sanitizer", "accuracy", "speed", "serve"]
MOST_DIVERGENCE_RATIO = 1.2
GENERATED = 128


@dataclass(frozen=True)
class Case:
    model: str
    test: str  # As `myna bench` names it.
    peer: int  # llama.cpp b10470 on one H100.


LLAMA, SMALL = "llama-3.1-8b Q4_K_M", "qwen3-0.6b Q8_0"
MIXTURE, HYBRID = "qwen3-30b-a3b Q4_K_M", "qwen3.5-35b-a3b Q4_K_M"
CASES = [
    Case(LLAMA, "tg128", 262),
    Case("llama-3.1-8b Q8_0", "tg128", 236),
    Case(SMALL, "tg128", 737),
    Case(MIXTURE, "tg128", 296),
    Case(HYBRID, "tg128", 239),
    Case(LLAMA, "tg128 @ d16384", 203),
    Case(LLAMA, "pp4096", 10653),
    Case(MIXTURE, "pp4096", 11275),
    Case(HYBRID, "pp4096", 9112),
    Case(LLAMA, "tg128 @ d512 x8", 754),
    Case(LLAMA, "tg128 @ d512 x64", 3898),
    Case(MIXTURE, "tg128 @ d512 x8", 859),
    Case(MIXTURE, "tg128 @ d512 x64", 1572),
]
MODELS = list(dict.fromkeys(case.model for case in CASES))
# The flags of `myna bench` that give each set of tests.
RUNS: dict[tuple[str, ...], Words] = {
    ("tg128", "pp4096"): ["-p", 4096, "-n", GENERATED],
    ("tg128 @ d16384",): ["-p", 0, "-n", GENERATED, "-d", 16384],
    ("tg128 @ d512 x8", "tg128 @ d512 x64"): ["-p", 512, "-n", GENERATED, "-npl", "8,64"],
}


def output_of(words: Words) -> str:
    command = [str(word) for word in words]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        failures = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
        sys.exit("\n".join([f"{' '.join(command)} failed:", *failures, result.stderr[-2000:]]))
    return result.stdout


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    for row in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def model_path(folder: Path, model: str) -> Path:
    return folder / f"{model.replace(' ', '-')}.gguf"


def make_model(generator: Path, folder: Path, model: str) -> None:
    path = model_path(folder, model)
    if not path.exists():
        partial = path.with_suffix(".partial")
        output_of([sys.executable, generator, *model.split(), partial])
        partial.rename(path)


def check_selftest(myna: Path, flags: Words, tool: Words) -> None:
    command: Words = [*tool, myna, "selftest", "--device", "cuda", *flags]
    lines = output_of(command).splitlines()
    verdict = [line for line in lines if "cases passed" in line or "ERROR SUMMARY" in line]
    print(f"{' '.join(map(str, command))}: {' '.join(verdict)}\n", flush=True)


def divergences(myna: Path, trained: Path, mix: str) -> list[float]:
    """From the reference back end: of the CPU, of CUDA on prompts, and of CUDA when decoding."""
    model, logits = trained / f"{mix}.gguf", trained / f"{mix}.logits"
    output_of([myna, "convert", trained, "--outtype", mix, "--outfile", model])
    common: Words = [myna, "perplexity", "-m", model, "--kl-divergence-base", logits, "--json"]
    text: Words = ["-f", trained / "held_out.txt", "-c", 256, "--chunks", 4]
    output_of([*common, *text, "--device", "reference"])
    setups: list[Words] = [["cpu"], ["cuda"], ["cuda", "-ub", 1, "-np", 1]]
    outputs = [output_of([*common, "--kl-divergence", "--device", *setup]) for setup in setups]
    return [float(json.loads(output)["kl_divergence"]) for output in outputs]


def check_accuracy(myna: Path, folder: Path) -> None:
    trained, mixes = folder / "trained", ["Q4_K_M", "Q8_0"]
    if not (trained / "held_out.txt").exists():
        output_of([sys.executable, ROOT / "bench/train_small_model.py", trained])
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda mix: divergences(myna, trained, mix), mixes))
    rows = [[mix, *(f"{x:.1e}" for x in row)] for mix, row in zip(mixes, results, strict=True)]
    print_table(["KL divergence", "CPU", "CUDA, prompts", "CUDA, decoding"], rows)
    if any(max(cuda) > MOST_DIVERGENCE_RATIO * cpu for cpu, *cuda in results):
        sys.exit(f"CUDA diverges more than {MOST_DIVERGENCE_RATIO} times as much as the CPU")


def bench(myna: Path, model: Path, flags: Words) -> dict[str, float]:
    # The pause lets the card's clock recover from the test before.
    common: Words = ["-dev", "cuda", "-ub", 2048, "-r", 3, "--delay", 1, "-o", "json"]
    records = json.loads(output_of([myna, "bench", "-m", model, *common, *flags]))
    return {record["test"]: record["avg_ts"] for record in records}


def print_speeds(myna: Path, folder: Path) -> dict[str, dict[str, float]]:
    speeds: dict[str, dict[str, float]] = {model: {} for model in MODELS}
    rows = []
    for case in CASES:
        if case.test not in speeds[case.model]:
            flags = next(flags for tests, flags in RUNS.items() if case.test in tests)
            speeds[case.model] |= bench(myna, model_path(folder, case.model), flags)
        speed = speeds[case.model][case.test]
        figures = [f"{case.peer:,}", f"{speed:,.0f}", f"{speed / case.peer:.2f}"]
        rows.append([case.model, case.test, *figures])
    print_table(["model", "test", "llama.cpp (H100)", "myna", "ratio"], rows)
    return speeds


def streamed_speed(address: str) -> float:
    """Tokens a second as a client sees them, from the first event of a reply to its last."""
    body = {"prompt": "a", "n_predict": GENERATED + 1, "ignore_eos": True, "stream": True}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{address}/completion", json.dumps(body).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        events = [(time.perf_counter(), line) for line in reply if line.startswith(b"data:")]
    tokens = int(json.loads(events[-1][1].removeprefix(b"data:"))["tokens_predicted"])
    return (tokens - 1) / (events[-1][0] - events[0][0])


def served_speed(myna: Path, model: Path) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [myna, "serve", "-m", model, "-dev", "cuda", "-c", 4096, "--port", port]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            speeds: list[float] = []
            while len(speeds) < 4:
                try:
                    speeds.append(streamed_speed(f"http://127.0.0.1:{port}"))
                except OSError as error:
                    is_loading = getattr(error, "code", 503) == 503 and server.poll() is None
                    if speeds or not is_loading:
                        sys.exit(f"myna serve failed: {error}")
                    time.sleep(0.2)
            return sum(speeds[1:]) / len(speeds[1:])
        finally:
            server.terminate()


def print_served_speeds(myna: Path, folder: Path, speeds: dict[str, dict[str, float]]) -> None:
    rows = []
    for model in [LLAMA, SMALL]:
        path = model_path(folder, model)
        alone = (speeds.get(model) or bench(myna, path, ["-p", 0, "-n", GENERATED]))["tg128"]
        served = served_speed(myna, path)
        rows.append([model, f"{alone:,.0f}", f"{served:,.0f}", f"{served / alone:.0%}"])
    print_table(["model", "myna bench", "a client of myna serve", "share"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=Path, required=True, help="where models are kept")
    parser.add_argument("--myna", type=Path, help="a built program; by default, run make")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    generator = ROOT.parent / "shared/bench/make_model.py"
    parser.add_argument("--generator", type=Path, default=generator, help="make_model.py")
    options = parser.parse_args()

    folder, parts = options.models, options.only
    folder.mkdir(parents=True, exist_ok=True)
    if options.myna is None:
        output_of(["make", "-C", ROOT, "CUDA=native"])
    myna = (options.myna or ROOT / "build/myna").resolve()
    needed = MODELS if "speed" in parts else [LLAMA, SMALL] if "serve" in parts else []
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(make_model, options.generator, folder, model) for model in needed]
        if "selftest" in parts:
            jobs.append(pool.submit(check_selftest, myna, [], []))
            jobs.append(pool.submit(check_selftest, myna, ["--architectures"], []))
        if "sanitizer" in parts:
            tool: Words = ["compute-sanitizer", "--error-exitcode", 1]
            jobs.append(pool.submit(check_selftest, myna, [], tool))
        if "accuracy" in parts:
            jobs.append(pool.submit(check_accuracy, myna, folder))
        for job in jobs:
            job.result()
    speeds = print_speeds(myna, folder) if "speed" in parts else {}
    if "serve" in parts:
        print_served_speeds(myna, folder, speeds)


if __name__ == "__main__":
    main()
