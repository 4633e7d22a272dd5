#!/usr/bin/env python3
"""Time the CUDA back end on each tensor type, and print a Markdown table.

    bench/cuda_types.py [--myna PROGRAM] [TYPE...]

Each model is four layers of llama-3.1-8b, with a vocabulary of 512 and random codes of one type.
"""

import argparse
import importlib
import json
import math
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Block:
    id: int
    values: int
    size: int
    exponents: tuple[int, ...]  # The bytes that hold those of its scales.
    small: int = 0x0C  # What makes them small.


TYPES = {
    "IQ1_S": Block(19, 256, 50, (1,)),
    "TQ2_0": Block(35, 256, 66, (65,)),
    "IQ2_XS": Block(17, 256, 74, (1,)),
    "Q2_K": Block(10, 256, 84, (81, 83)),
    "IQ3_S": Block(21, 256, 110, (1,)),
    "Q3_K": Block(11, 256, 110, (109,)),
    "IQ4_XS": Block(23, 256, 136, (1,), 0x02),
    "MXFP4": Block(39, 32, 17, (0,), 119),
    "NVFP4": Block(40, 64, 36, (0, 1, 2, 3), 0x02),
    "Q4_0": Block(2, 32, 18, (1,), 0x18),
    "Q4_K": Block(12, 256, 144, (1, 3), 0x02),
    "Q5_K": Block(13, 256, 176, (1, 3), 0x02),
    "Q6_K": Block(14, 256, 210, (209,), 0x00),
    "MXFP8": Block(63, 32, 33, (0,), 114),
    "Q8_0": Block(8, 32, 34, (1,)),
    "F16": Block(1, 1, 2, (1,), 0x20),
}


def write_model(generator: Path, name: str, path: Path) -> None:
    """Has the generator of the benchmark models write one with another shape and type."""
    sys.path.insert(0, str(generator.parent))
    maker: Any = importlib.reload(importlib.import_module(generator.stem))
    block, random_floats = TYPES[name], maker.random_data

    def random_data(tensor: Any, rng: np.random.Generator) -> Any:
        if tensor.type == "F32":
            return random_floats(tensor, rng)
        words = rng.bit_generator.random_raw(math.ceil(tensor.size / 8))
        blocks = np.asarray(words).view(np.uint8)[: tensor.size].reshape(-1, block.size)
        for offset in block.exponents:
            # A value of F16 keeps its sign.
            blocks[:, offset] &= 0x83 if block.values == 1 else 0
            blocks[:, offset] |= block.small
        return blocks

    maker.SHAPES["layers"] = replace(maker.SHAPES["llama-3.1-8b"], layers=4, vocab=512)
    maker.TYPES[name] = maker.BlockType(block.id, block.values, block.size)
    maker.matrix_type = lambda *_: name
    maker.random_data = random_data
    maker.print = lambda *_: None
    sys.argv = [generator.name, "layers", "Q8_0", str(path)]
    maker.main()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("types", nargs="*", help=f"of {', '.join(TYPES)}; by default all")
    parser.add_argument("--myna", type=Path, default=ROOT / "build/myna")
    generator = ROOT.parent / "shared/bench/make_model.py"
    parser.add_argument("--generator", type=Path, default=generator, help="make_model.py")
    options = parser.parse_args()
    names = options.types or list(TYPES)
    if unknown := set(names) - set(TYPES):
        parser.error(f"there is no model for {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        paths = [Path(folder) / f"{name}.gguf" for name in names]
        list(pool.map(write_model, [options.generator] * len(names), names, paths))
        flags = ["-dev", "cuda", "-ub", "2048", "-p", "2048", "-n", "128", "-r", "3", "-o", "json"]
        command = [str(options.myna.resolve()), "bench", "-m", ",".join(map(str, paths)), *flags]
        records = json.loads(subprocess.check_output(command))
    speeds = {(Path(r["model_filename"]).stem, r["test"]): r["avg_ts"] for r in records}
    print("| type | tg128 | pp2048 |\n|---|---|---|")
    for name in names:
        print(f"| {name} | {speeds[name, 'tg128']:,.0f} | {speeds[name, 'pp2048']:,.0f} |")


if __name__ == "__main__":
    main()
