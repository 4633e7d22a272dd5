#!/usr/bin/env python3
"""Writes a model with a published shape, random weights, and every matrix of one low-bit type.

    bench/model_of_type.py qwen3-0.6b IQ2_XS qwen3-0.6b-IQ2_XS.gguf

It adds these types to ../shared/bench/make_model.py, and serves only to time engines.
"""

import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np

# The type's id, values and bytes in a block, where its scale is, and the deviation at scale 1.
TYPES = {
    "IQ4_XS": (23, 256, 136, 0, 1250.0),
    "IQ2_XS": (17, 256, 74, 0, 50.0),
    "IQ1_S": (19, 256, 50, 0, 7.0),
    "TQ2_0": (35, 256, 66, 64, 1.2),
    "MXFP4": (39, 32, 17, 0, 2.9),
}


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "shared" / "bench"))
    maker: Any = importlib.import_module("make_model")
    with_f16_scales = maker.random_data

    def random_data(tensor: Any, random: np.random.Generator) -> Any:
        if tensor.type != "MXFP4":
            return with_f16_scales(tensor, random)
        data = random.integers(0, 256, tensor.size, np.uint8)
        block = maker.TYPES["MXFP4"]
        data[:: block.size] = 127 + round(np.log2(tensor.deviation / block.spread))
        return data

    maker.TYPES |= {name: maker.BlockType(*fields) for name, fields in TYPES.items()}
    # Engines only print the file's type, so any will do.
    maker.FILE_TYPES = dict.fromkeys(TYPES, 0)
    maker.matrix_type = lambda mix, *_: mix
    maker.random_data = random_data
    maker.main()


if __name__ == "__main__":
    main()
