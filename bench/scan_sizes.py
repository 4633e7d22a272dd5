#!/usr/bin/env python3
"""Times Mamba-2 layers as wide as Zamba2-2.7B's with states of 64 and of 128 values.

    bench/scan_sizes.py build/myna -dev vulkan

Flags go to `myna bench`, whose profile gives the time of the scan itself.
"""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

WIDTH, HEADS, LAYERS, VOCABULARY = 2560, 80, 2, 256


def shapes_with(state: int) -> dict[str, tuple[int, ...]]:
    inner, channels = 2 * WIDTH, 2 * WIDTH + 2 * state
    layer: dict[str, tuple[int, ...]] = {
        "norm.weight": (WIDTH,),
        "mixer.in_proj.weight": (inner + channels + HEADS, WIDTH),
        "mixer.conv1d.weight": (channels, 1, 4),
        "mixer.norm.weight": (inner,),
        "mixer.out_proj.weight": (WIDTH, inner),
        **{f"mixer.{name}": (HEADS,) for name in ["A_log", "D", "dt_bias"]},
    }
    shapes = {f"layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    return shapes | {"embeddings.weight": (VOCABULARY, WIDTH), "norm_f.weight": (WIDTH,)}


def write_model(folder: Path, state: int) -> None:
    random = np.random.default_rng(0)
    header, data = {}, bytearray()
    for name, shape in shapes_with(state).items():
        values = (random.random(shape, np.float32) - 0.5) * shape[-1] ** -0.5
        span = [len(data), len(data) + 2 * values.size]
        header[f"backbone.{name}"] = {"dtype": "F16", "shape": shape, "data_offsets": span}
        data += values.astype(np.float16).tobytes()
    text = json.dumps(header).encode()
    config = {
        "architectures": ["Mamba2ForCausalLM"],
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_heads": HEADS,
        "state_size": state,
        "n_groups": 1,
        "vocab_size": VOCABULARY,
    }
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    (folder / "config.json").write_text(json.dumps(config))


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for state in (64, 128):
            folder = Path(scratch) / f"state-{state}"
            write_model(folder, state)
            print(f"State of {state}", flush=True)
            subprocess.run(
                [sys.argv[1], "bench", "-m", folder, "--profile", *sys.argv[2:]], check=True
            )


if __name__ == "__main__":
    main()
