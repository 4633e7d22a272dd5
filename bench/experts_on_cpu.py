#!/usr/bin/env python3
"""Time two ways to run a mixture of experts on a GPU that is too small for it.

    bench/experts_on_cpu.py --gpu-memory-limit 8G MODEL.gguf

The split by layers gets the most layers that `myna plan` accepts under the same limit.
"""

import argparse
import bisect
import json
import re
import subprocess
import sys
from pathlib import Path

Words = list[str | int | Path]
MOST_LAYERS = 256


def run(words: Words) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--myna", type=Path, default=Path("build/myna"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--gpu-memory-limit", default="8G")
    parser.add_argument("--prompt", type=int, default=2048)
    parser.add_argument("--generated", type=int, default=128)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--gpu-layers", type=int, help="of the split by layers, if it is known")
    options = parser.parse_args()
    common: Words = ["-m", options.model, "-dev", options.device, "-ub", options.batch]
    common += ["--gpu-memory-limit", options.gpu_memory_limit]

    def overflows(layers: int) -> bool:
        context: Words = ["-c", options.prompt, "-np", 1]
        return run([options.myna, "plan", *common, *context, "-ngl", layers]).returncode != 0

    layers = options.gpu_layers or bisect.bisect_left(range(MOST_LAYERS), True, key=overflows) - 1
    ways: dict[str, Words] = {f"by layers, -ngl {layers}": ["-ngl", layers], "cached experts": []}
    print(f"| split | pp{options.prompt} | tg{options.generated} | experts |\n|---|---|---|---|")
    for name, flags in ways.items():
        tests: Words = ["-p", options.prompt, "-n", options.generated, "-r", options.repetitions]
        result = run([options.myna, "bench", *common, *flags, *tests, "-o", "json"])
        if result.returncode != 0:
            sys.exit(result.stderr)
        speeds = " | ".join(f"{record['avg_ts']:.1f}" for record in json.loads(result.stdout))
        counts = re.search(r"experts: \d+ uses, (.*)", result.stderr)
        print(f"| {name} | {speeds} | {counts[1] if counts else ''} |", flush=True)


if __name__ == "__main__":
    main()
