#!/usr/bin/env python3
"""Compares the memory that `myna plan` predicts with what `myna serve` takes at a full context.

Flags that it does not know go to both. A CPU's memory is the peak resident size, and an NVIDIA
card's is the growth of what nvidia-smi reports.
"""

import argparse
import json
import random
import re
import subprocess
from pathlib import Path

from concurrent_clients import stream
from servers import MYNA, serving


def used_on_card() -> int:
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query)) << 20


def peak_of_child() -> int:
    (child,) = Path("/proc/thread-self/children").read_text().split()
    status = Path(f"/proc/{child}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) << 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--myna", default=MYNA, help="the program")
    options, flags = parser.parse_known_args()
    plan = json.loads(subprocess.check_output([options.myna, "plan", "--json", *flags]))
    on_card = [part for part in plan["parts"] if part["device"].startswith("cuda")]
    before = used_on_card() if on_card else 0
    with serving([options.myna, "serve", *flags]) as url:
        # A card's state is all taken at the start, so one step shows the rest.
        length = min(plan["context_length"], 1024) if on_card else plan["context_length"]
        stream(url, random.Random(1).choices(range(4, 256), k=length - 8), 4)
        if not on_card:
            # The prefix cache keeps the first prompt until the spare pages are in use too.
            stream(url, random.Random(2).choices(range(4, 256), k=min(length - 8, 200)), 4)
        used = used_on_card() - before if on_card else peak_of_child()
    predicted = sum(part["total_bytes"] for part in on_card or plan["parts"])
    print(
        f"{' '.join(flags)}: context {plan['context_length']}, predicted {predicted >> 20} MiB, "
        f"used {used >> 20} MiB, {100 * (predicted / used - 1):+.1f}%"
    )


if __name__ == "__main__":
    main()
