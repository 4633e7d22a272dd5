#!/usr/bin/env python3
"""Time a mixture of experts that does not fit in memory, beside llama.cpp's mapped file.

    bench/experts_from_drive.py --llama-cpp DIR --threads 2 MODEL.gguf

Each run starts with none of the model in the page cache, in a control group whose memory is a
third of the file. Nothing else should have the file open. Making the group needs the right to: run
as root, or name with --cgroup a delegated one that has the memory controller. Without a group myna
runs under its own limit, and llama.cpp is left out. DIR holds llama-completion.
"""

import argparse
import contextlib
import json
import mmap
import os
import random
import re
import statistics
import string
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Words = list[str | float | Path]
COUNTS = re.compile(r"([\d.]+)% in memory, ([\d.]+)% read ahead; (\d+) MiB read")


@dataclass(frozen=True)
class Run:
    speed: float
    hits: float
    read_ahead: float
    bandwidth_share: float
    peak_bytes: int


def model_files(first: Path) -> list[Path]:
    part = re.fullmatch(r"(.*)-\d{5}(-of-\d{5}\.gguf)", first.name)
    if not part:
        return [first]
    return [p for p in first.parent.iterdir() if p.match(f"{part[1]}-?????{part[2]}")]


def evict(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def drive_bandwidth(path: Path, seconds: float = 1.5) -> float:
    """Bytes a second, from 16 threads that read 512 KiB at random places, past the page cache."""
    piece = 512 << 10
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    pieces = path.stat().st_size // piece
    start = time.perf_counter()

    def read(_: int) -> int:
        count = 0
        with mmap.mmap(-1, piece, flags=mmap.MAP_PRIVATE) as buffer:
            while time.perf_counter() < start + seconds:
                count += os.preadv(descriptor, [buffer], random.randrange(pieces) * piece)
        return count

    with ThreadPoolExecutor(16) as threads:
        total = sum(threads.map(read, range(16)))
    os.close(descriptor)
    return total / (time.perf_counter() - start)


def own_control_group() -> Path:
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    places = {controllers: place for _, controllers, place in entries}
    version_1 = "memory" in places
    return Path(
        f"/sys/fs/cgroup/memory{places['memory']}" if version_1 else f"/sys/fs/cgroup{places['']}"
    )


@contextlib.contextmanager
def memory_cap(parent: Path, limit: int) -> Iterator[Words]:
    """Gives the words that start a command under the cap, or none if there can be no cap."""
    group = parent / f"myna-bench-{os.getpid()}"
    prefix: Words = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    try:
        group.mkdir()
        name = "memory.max" if (group / "memory.max").exists() else "memory.limit_in_bytes"
        (group / name).write_text(str(limit))
    except OSError as error:
        print(f"no cap can be enforced: {error}", file=sys.stderr)
        prefix = []
    try:
        yield prefix
    finally:
        if group.exists():
            group.rmdir()


def run(words: Words) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr[-2000:]}")
    return result


def time_myna(words: Words, prompt: int, generated: int, bandwidth: float) -> Run:
    result = run([*words, "-p", prompt, "-n", generated, "-r", 1, "--no-warmup", "-o", "json"])
    (record,) = json.loads(result.stdout)
    counts = COUNTS.search(result.stderr)
    if not counts:
        sys.exit("myna read no experts from the drive: the model must be a mixture of experts")
    rate = (int(counts[3]) << 20) / (record["avg_ns"] / 1e9)
    return Run(
        record["avg_ts"],
        float(counts[1]),
        float(counts[2]),
        rate / bandwidth,
        record["peak_memory"],
    )


def time_llama_cpp(words: Words, prompt: int, generated: int) -> float:
    """Its benchmarks cannot both skip the warm-up and leave the weights in the file."""
    # Repacked weights would be a copy that cannot be evicted, and the process would be killed.
    flags: Words = [
        "--no-repack",
        "--no-warmup",
        "-no-cnv",
        "-fit",
        "off",
        "-c",
        2 * prompt + generated + 64,
    ]
    # Every token is as likely as any other, as in myna's benchmark.
    flags += ["--temp", 1e6, "--top-k", 0, "--top-p", 1, "--min-p", 0, "--ignore-eos"]
    text = "".join(random.choices(string.ascii_letters + string.digits, k=prompt or 1))
    result = run([*words, *flags, "-p", text, "-n", max(generated, 1)])
    label = "prompt eval" if prompt else " +eval"
    timing = re.search(rf": {label} time = +([\d.]+) ms / +(\d+)", result.stderr)
    if not timing:
        sys.exit(f"llama.cpp printed no timing:\n{result.stderr[-2000:]}")
    return 1000 * int(timing[2]) / float(timing[1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--myna", type=Path, default=Path("build/myna"))
    parser.add_argument("--llama-cpp", type=Path, metavar="DIR")
    parser.add_argument("--cgroup", type=Path, metavar="PARENT")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--prompt", type=int, default=256, help="tokens; 0 skips it")
    parser.add_argument("--generated", type=int, default=64, help="tokens; 0 skips it")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    files = model_files(options.model)
    sizes = {path: path.stat().st_size for path in files}
    limit = sum(sizes.values()) // 3 >> 20 << 20
    evict(files)
    bandwidth = drive_bandwidth(max(files, key=lambda path: sizes[path]))
    print(f"The drive reads {bandwidth / 1e6:.0f} MB/s. The limit is {limit >> 20} MiB.\n")
    print("| test | myna | llama.cpp | ratio | in memory | read ahead | of the drive | peak MiB |")
    print("|---|---|---|---|---|---|---|---|")
    common: Words = ["-m", options.model, "-t", options.threads]
    with memory_cap(options.cgroup or own_control_group(), limit) as capped:
        myna: Words = [*capped, options.myna, "bench", *common, "-dev", "cpu"]
        myna += ["--memory-limit", f"{limit >> 20}M"]
        for prompt, generated in [(options.prompt, 0), (0, options.generated)]:
            if prompt + generated == 0:
                continue
            ours, theirs = [], []
            for _ in range(options.rounds):
                evict(files)
                ours.append(time_myna(myna, prompt, generated, bandwidth))
                if capped and options.llama_cpp:
                    evict(files)
                    peer: Words = [*capped, options.llama_cpp / "llama-completion", *common]
                    theirs.append(time_llama_cpp(peer, prompt, generated))
            middle = sorted(ours, key=lambda one: one.speed)[len(ours) // 2]
            other = statistics.median(theirs) if theirs else float("nan")
            print(
                f"| {f'pp{prompt}' if prompt else f'tg{generated}'} | {middle.speed:.2f} "
                f"| {other:.2f} | {middle.speed / other:.2f} | {middle.hits:.0f}% "
                f"| {middle.read_ahead:.0f}% | {middle.bandwidth_share:.0%} "
                f"| {max(one.peak_bytes for one in ours) >> 20} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
