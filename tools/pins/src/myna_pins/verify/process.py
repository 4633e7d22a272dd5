"""Runs the configured programs in a checkout, without a shell, and logs what they print."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files import decode, encode
from ..git import inherited_environment
from ..github import TOKEN_VARIABLES

_GPU_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "GGML_VK_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TAIL_LINES = 15


@dataclass(frozen=True)
class Execution:
    output: str
    failure: str | None  # None for exit status 0.
    ran_to_its_end: bool

    def explain(self, problem: str) -> str:
        return "\n".join([problem, *self.output.strip().splitlines()[-_TAIL_LINES:]])


@dataclass(frozen=True)
class Checkout:
    folder: Path
    has_gpu: bool

    def run(self, command: Sequence[str], timeout: float) -> Execution:
        name = shlex.join(command)
        with self.folder.with_suffix(".log").open("a+b", buffering=0) as log:
            log.write(encode(f"$ {name}\n"))
            start = log.tell()
            try:
                status = self._wait_for(command, timeout, log.fileno())
            except (OSError, ValueError) as error:
                return Execution("", f"cannot run {name}: {error}", ran_to_its_end=False)
            log.seek(start)
            output = _COLOUR.sub("", decode(log.read())).replace("\r\n", "\n")
        if status is None:
            return Execution(output, f"{name} took over {timeout:g} s", ran_to_its_end=False)
        failure = f"{name} ended with status {status}" if status else None
        return Execution(output, failure, ran_to_its_end=True)

    def _wait_for(self, command: Sequence[str], timeout: float, log: int) -> int | None:
        # The checkout holds other people's code, which has no business with the API token.
        environment = {k: v for k, v in inherited_environment().items() if k not in TOKEN_VARIABLES}
        if not self.has_gpu:
            environment |= dict.fromkeys(_GPU_VARIABLES, "")
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process:
            try:
                return process.wait(timeout)
            except subprocess.TimeoutExpired:
                return None
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
