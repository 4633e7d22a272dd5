#!/usr/bin/env python3
"""Compares two one-thread MPI ranks under 16 clients with one process under 8, on this machine.

Two separate processes, with 8 clients each, show how much the machine's cores give together.
"""

import argparse
import random
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from concurrent_clients import measure
from servers import MYNA, serving

# Ranks talk through shared memory, and MPI's own messages stay on loopback.
MPIRUN = ["mpirun", "--allow-run-as-root", "-n", "2"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]


def throughput(commands: Sequence[Sequence[object]], count: int, prompt: int, reply: int) -> float:
    """Of these servers at once, each with `count` clients, until the last has finished."""
    clients = [
        [[4 + i, *random.Random(i).choices(range(4, 256), k=prompt - 1)]] for i in range(count)
    ]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        urls = [stack.enter_context(serving(command)) for command in commands]
        results = pool.map(lambda url: measure(url, clients, reply), urls)
        return len(urls) * min(result.tokens_per_second for result in results)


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
    setups = {
        "one process": ([serve], 8),
        "two ranks": ([[*MPIRUN, *serve]], 16),
        "two processes": ([serve, serve], 8),
    }
    speeds: dict[str, list[float]] = {name: [] for name in setups}
    for _ in range(options.rounds):
        for name, (commands, count) in setups.items():
            speeds[name].append(throughput(commands, count, options.prompt, options.reply))
            print(f"{name}: {speeds[name][-1]:.1f} tokens/s", flush=True)
    for name, values in speeds.items():
        middle = statistics.median(values)
        ratio = middle / statistics.median(speeds["one process"])
        print(f"median of {name}: {middle:.1f} tokens/s, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
