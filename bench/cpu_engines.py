"""How compare_cpu.py runs each engine's own benchmark programs, and reads what they print."""

import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

Words = list[str | int | Path]
FIRST_TOKEN: Words = ["-p", "a", "-n", 1, "-c", 512]
# A short first test is the warm-up: the engines' own differ, from one token to a whole prompt.
WARM_UP_TOKENS = 4


@dataclass(frozen=True)
class Run:
    """What one launch times: a prompt, decoding or both after `depth` tokens, or else the start."""

    prompt: int = 0
    generated: int = 0
    depth: int = 0
    sequences: int = 1

    def cases(self) -> list[str]:
        suffix = f"@{self.depth}" if self.depth else ""
        suffix += f"x{self.sequences}" if self.sequences > 1 else ""
        counts = {"pp": self.prompt, "tg": self.generated}
        return [f"{kind}{n}{suffix}" for kind, n in counts.items() if n] or ["start"]

    def bench_flags(self) -> Words:
        # Filling a depth warms an engine up.
        prompts = self.prompt if self.depth else f"{WARM_UP_TOKENS},{self.prompt}"
        return ["-p", prompts, "-n", self.generated, "-r", 1, "-o", "json"]


START = Run()


def launch(words: Words) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    # ik_llama.cpp leaves logs in the folder that it runs in.
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", cwd=folder
            )
        except OSError as error:
            sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr[-2000:]}")
    return result


def starts_a_second(words: Words) -> list[float]:
    """A rate, so that more is better in every row."""
    began = time.perf_counter()
    launch(words)
    return [1 / (time.perf_counter() - began)]


def bench_speeds(words: Words, run: Run) -> list[float]:
    # A pattern, since ik_llama.cpp prints other things amid its JSON.
    speeds = re.findall(r'"avg_ts": *([\d.]+)', launch(words).stdout)
    return [float(speed) for speed in speeds[-len(run.cases()) :]]


def last_table_row(words: Words) -> dict[str, str]:
    result = launch(words)
    lines = (result.stdout + result.stderr).splitlines()
    rows = [[cell.strip() for cell in line.split("|")] for line in lines if line.startswith("|")]
    if len(rows) < 3:
        sys.exit(f"{words[0]} printed no table:\n{result.stderr[-2000:]}")
    return dict(zip(rows[0], rows[-1], strict=True))


def batched_speeds(folder: Path, common: Words, run: Run) -> list[float]:
    shape: Words = ["-npp", run.depth, "-ntg", run.generated, "-npl", run.sequences]
    shape += ["-c", 2 * run.sequences * (run.depth + run.generated), "-fa", "on"]
    return [float(last_table_row([folder / "llama-batched-bench", *common, *shape])["S_TG t/s"])]


class Engine(Protocol):
    name: str

    def speeds(self, common: Words, run: Run) -> list[float]:
        """Tokens a second for each of the run's cases; none if the engine has no program for it."""


@dataclass
class Myna:
    program: Path
    device: str
    name: str = "myna"
    # Of the last run, one for each case.
    reports: list[dict[str, Any]] = field(default_factory=list)

    def speeds(self, common: Words, run: Run) -> list[float]:
        common = [*common, "--device", self.device]
        self.reports = []
        if run == START:
            return starts_a_second([self.program, "run", *common, *FIRST_TOKEN])
        flags: Words = [*run.bench_flags(), "-d", run.depth, "--no-warmup", "--arithmetic"]
        flags += ["-npl", run.sequences] if run.sequences > 1 else []
        reports = json.loads(launch([self.program, "bench", *common, *flags]).stdout)
        self.reports = reports[-len(run.cases()) :]
        return [report["avg_ts"] for report in self.reports]

    def memory_allowed(self, model: Path, run: Run) -> int:
        """The file and a tenth, the state in use, and 128 MiB."""
        facts = json.loads(launch([self.program, "info", model, "--json"]).stdout)
        tokens = run.depth + max(run.prompt, run.generated)
        # A test at a depth runs on a fork, which shares pages but copies a recurrent state.
        copies = 2 if run.depth else 1
        state = tokens * facts["state_bytes_per_token"] + copies * facts["state_bytes_per_sequence"]
        return int(1.1 * model.stat().st_size + run.sequences * state) + (128 << 20)


@dataclass
class LlamaCpp:
    folder: Path
    name: str = "llama.cpp"

    def speeds(self, common: Words, run: Run) -> list[float]:
        if run == START:
            quickest: Words = ["--no-warmup", "-no-cnv", "-fit", "off"]
            program = self.folder / "llama-completion"
            return starts_a_second([program, *common, *FIRST_TOKEN, *quickest])
        if run.sequences > 1:
            return batched_speeds(self.folder, common, run)
        flags: Words = [*run.bench_flags(), "-d", run.depth, "-fa", 1, "--no-warmup"]
        return bench_speeds([self.folder / "llama-bench", *common, *flags], run)


@dataclass
class IkLlamaCpp:
    folder: Path
    repacks: bool
    name: str

    def speeds(self, common: Words, run: Run) -> list[float]:
        if run == START:
            return []
        if run.depth == 0:
            flags: Words = [*run.bench_flags(), "-fa", 1, "-rtr", int(self.repacks)]
            return bench_speeds([self.folder / "llama-bench", *common, *flags], run)
        common = [*common, *(["-rtr"] if self.repacks else [])]
        if run.sequences > 1:
            return batched_speeds(self.folder, common, run)
        return self.speeds_at_depth(common, run)

    def speeds_at_depth(self, common: Words, run: Run) -> list[float]:
        """Its llama-bench has no -d. The sweep times a prompt and a reply every few prompts."""
        step = run.prompt or min(512, run.depth)
        if run.depth % step != 0 or (run.depth + step) % 256 != 0:
            sys.exit(f"ik_llama.cpp needs a depth that is a multiple of {step} and of 256")
        shape: Words = ["-c", run.depth + step, "-ub", step, "-n", max(run.generated, 1)]
        shape += ["--sweep-stride", run.depth // step, "-fa", "on"]
        row = last_table_row([self.folder / "llama-sweep-bench", *common, *shape])
        if int(row["N_KV"]) != run.depth:
            sys.exit(f"llama-sweep-bench ended at depth {row['N_KV']}, not {run.depth}")
        return [float(row[f"S_{case[:2].upper()} t/s"]) for case in run.cases()]
