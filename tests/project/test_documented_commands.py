"""Runs the commands of the manual's `sh` blocks as they stand, with tiny models under the names
that it uses."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from draft_heads import FAMILIES, WIDTH, write_with_head
from server_harness import Server
from server_models import random_weights, write_models

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HUB_NAMES = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "owner/name"]

# What needs more than the program, and where it is tested.
TESTED_ELSEWHERE = {
    r"make |\.venv/bin/python tests/parity/|export ": ".ci/run",
    r"(sudo )?(cmake|cpack|cc|pip|apt|systemctl|tee) ": "tests/api/test_installed_library.py",
    r"myna-pins |tools/pins/|MYNA=": "tools/pins/tests",
    r"mpirun ": "tests/server/test_server_ranks.py",
    r"myna .*--architectures my-architectures": "tests/parity/test_registry.py",
}
SLOW = r"myna (verify|selftest --device cpu)"


def commands_of(page):
    for block in re.findall(r"^ *```sh\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE):
        command = ""
        for line in block.splitlines():
            command += line.strip() + "\n"
            if not line.endswith("\\") and command.count("'") % 2 == 0:
                yield re.sub(r" +# [^'\n]*$", "", command.strip())
                command = ""


COMMANDS = [
    pytest.param(
        command,
        id=f"{page.stem}-{index}",
        marks=[pytest.mark.slow] if re.search(SLOW, command) else [],
    )
    for page in PAGES
    for index, command in enumerate(commands_of(page))
    if not any(re.match(pattern, command) for pattern in TESTED_ELSEWHERE)
]


def cache_as(hub, name, files):
    repository = hub / f"models--{name.replace('/', '--')}"
    shutil.copytree(files, repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)


@pytest.fixture(scope="module")
def home(myna, tmp_path_factory):
    """A user's folder, which holds every file that the manual names."""
    folder = tmp_path_factory.mktemp("home")
    write_models(folder)
    weights = random_weights(WIDTH, [FAMILIES["qwen35"]["mixer"]], 1)
    write_with_head(folder / "head", FAMILIES["qwen35"], weights, np.eye(WIDTH, 2 * WIDTH))
    for name in ["bin", "build", "quantized"]:
        (folder / name).mkdir()
    for name in ["bin/myna", "build/myna"]:
        (folder / name).symlink_to(myna)
    for source, name, *flags in [
        ("scripted", "model.gguf"),
        ("scripted", "quantized/Qwen3-0.6B-Q4_K_M.gguf"),
        ("dense", "model-Q4_K_M.gguf"),
        ("head", "Qwen3.5-9B.gguf", "--draft-head"),
    ]:
        subprocess.run([myna, "convert", source, "-o", name, *flags], cwd=folder, check=True)
    for name, target in [("MODEL", "scripted"), ("large.gguf", "model.gguf")]:
        (folder / name).symlink_to(target)
    (folder / "small.gguf").symlink_to("model.gguf")
    for name in HUB_NAMES:
        cache_as(folder / "hub", name, folder / ("scripted" if "Smol" in name else "dense"))
    cache_as(folder / "hub", "unsloth/Qwen3-0.6B-GGUF", folder / "quantized")
    for name in ["text.txt", "calibration.txt", "test.txt", "edit-this.txt"]:
        (folder / name).write_text("The tide comes in twice a day. " * 40)
    (folder / "questions.json").write_text(json.dumps({"urgent": {"type": "noul"}}))
    (folder / "states.jsonl").write_text('"The disk is full."\n{"job": "backup"}\n')
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(["git", "add", "--intent-to-add", "states.jsonl"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def variables(home):
    return {
        "HOME": str(home),
        "PATH": f"{home / 'bin'}:{os.environ['PATH']}",
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_HUB_OFFLINE": "1",
        # Random weights never end a reply.
        "LLAMA_ARG_N_PREDICT": "24",
    }


@pytest.fixture(scope="module")
def server(myna, home, variables):
    running = Server([myna, "serve", "-c", 4096], home / "log", variables)
    running.json("/api/generate", {"model": HUB_NAMES[0], "stream": False})
    yield running
    running.stop()


def check_script(command):
    """A benchmark takes minutes and a peer, so it is only asked whether it has those flags."""
    script = ROOT / command.split()[0]
    assert os.access(script, os.X_OK)
    flags = re.findall(r" (--[a-z-]+)", command)
    assert [flag for flag in flags if f'"{flag}"' not in script.read_text()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_it_runs(request, myna, home, variables, tmp_path, monkeypatch, command):
    monkeypatch.chdir(home)
    if command.startswith(("bench/", "scripts/")):
        return check_script(command)
    if device := re.search(r"--device (cuda|vulkan)(\S*)", command):
        name = device[1] + (device[2].split(",")[-1].removeprefix(device[1]) or "0")
        listed = subprocess.check_output([myna, "devices"], text=True)
        if not re.search(rf"^{name} (?!.*in software)", listed, re.MULTILINE):
            pytest.skip(f"there is no GPU named {name}")
    if re.match(r"\S*myna serve", command):
        words = ["bash", "-c", f'exec {re.sub(" --port [0-9]+", "", command)} "$@"', "bash"]
        started = Server(words, tmp_path / "log", variables)
        try:
            assert started.json("/health") == {"status": "ok"}
        finally:
            started.stop()
        return
    if command.startswith("curl "):
        address = request.getfixturevalue("server").url
        command = re.sub(r"localhost:\d+", f"--silent --fail-with-body {address}", command)
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        input="Hello\n",
        env=os.environ | variables,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_no_command_stands_outside_a_block_that_is_run():
    for page in PAGES:
        rest = re.sub(r"```(sh|console)\n.*?```", "", page.read_text(), flags=re.DOTALL)
        assert not re.search(r"^(    |```\n)(myna|make|curl|pip) ", rest, re.MULTILINE), page.name
    assert all((ROOT / place).exists() for place in TESTED_ELSEWHERE.values())
