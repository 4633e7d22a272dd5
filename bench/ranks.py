#!/usr/bin/env python3
"""Compares two one-thread MPI ranks under 16 clients with one process under 8, on this machine."""

import argparse
import random
import statistics

from concurrent_clients import measure
from servers import MYNA, serving

# Ranks talk through shared memory, and MPI's own messages stay on loopback.
MPIRUN = ["mpirun", "--allow-run-as-root", "-n", "2"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--myna", default=MYNA, help="the program")
    parser.add_argument("--prompt", type=int, default=16, help="tokens in")
    parser.add_argument("--reply", type=int, default=64, help="tokens out")
    parser.add_argument("--rounds", type=int, default=3, help="the medians over them are compared")
    options = parser.parse_args()

    serve = [options.myna, "serve", "-m", options.model, "--device", "cpu", "-t", 1]
    serve += ["-c", 16 * (options.prompt + options.reply + 64)]
    speeds: dict[int, list[float]] = {8: [], 16: []}
    for _ in range(options.rounds):
        for count, command in [(8, serve), (16, [*MPIRUN, *serve])]:
            clients = [
                [[4 + i, *random.Random(i).choices(range(4, 256), k=options.prompt - 1)]]
                for i in range(count)
            ]
            with serving(command) as url:
                speeds[count].append(measure(url, clients, options.reply).tokens_per_second)
            print(f"{count} clients: {speeds[count][-1]:.1f} tokens/s", flush=True)
    one, two = (statistics.median(values) for values in speeds.values())
    print(f"one process {one:.1f}, two ranks {two:.1f} tokens/s, ratio {two / one:.2f}")


if __name__ == "__main__":
    main()
