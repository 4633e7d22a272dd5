"""The rules of docs/architecture.md that no compiler enforces."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
LAYERS = ["base", "formats", "checkpoint", "text", "graph", "backends", "model", "engine"]
# Each of these may use the layers above, and those before it here.
FRONTS = ["api", "server", "cli"]
SYSTEM_HEADER = re.compile(r"<(sys/\w+|unistd|fcntl|dlfcn|sched|signal|spawn|poll|termios)\.h>")


def sources():
    paths = [p for p in SOURCE.rglob("*") if p.suffix in {".h", ".cpp", ".cu", ".cuh"}]
    assert len(paths) > 100
    return {path.relative_to(SOURCE): path.read_text() for path in paths}


def test_a_layer_includes_only_those_before_it():
    order = LAYERS + FRONTS
    upward = [
        f"{path} includes {layer}"
        for path, text in sources().items()
        for layer in re.findall(r'^#include "(\w+)/', text, re.MULTILINE)
        if layer in order and order.index(layer) > order.index(path.parts[0])
    ]
    assert not upward


def test_only_base_calls_the_operating_system():
    callers = [str(p) for p, text in sources().items() if SYSTEM_HEADER.search(text)]
    assert callers
    assert [path for path in callers if not path.startswith("base/")] == []


def test_no_cpp_names_an_architecture():
    # llama.cpp's file format takes these as the names of tokenizer kinds, flags and programs.
    borrowed = {"llama", "gpt2", "bert", "t5", "opt", "gemma4", "plamo2", "plamo3"}
    names = {path.stem for path in (ROOT / "architectures").glob("*.lua")} - borrowed
    assert "qwen3" in names
    pattern = re.compile("|".join(f'"{re.escape(name)}[".]' for name in names), re.IGNORECASE)
    assert [str(path) for path, text in sources().items() if pattern.search(text)] == []
