"""The library as `cmake --install` lays it out, and the examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from server_models import SCRIPTS

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **environment):
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(myna, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", myna.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_c_example_builds_with_find_package(prefix, tiny_models, tmp_path):
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "chat", tiny_models / "scripted", "say count") == SCRIPTS["count"] + "\n"


def test_c_program_builds_with_pkg_config(prefix, tiny_models, tmp_path):
    (description,) = prefix.rglob("myna.pc")
    flags = run("pkg-config", "--cflags", "--libs", "myna", PKG_CONFIG_PATH=str(description.parent))
    strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    source = Path(__file__).with_name("interface_test.c")
    run("cc", *strict, source, *flags.split(), "-o", tmp_path / "test")
    run(tmp_path / "test", tiny_models / "scripted", LD_LIBRARY_PATH=str(description.parents[1]))


def test_library_exports_the_header_and_nothing_else(prefix):
    (library,) = prefix.rglob("libmyna.so.1")
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    declared = re.findall(r"MYNA_API .*?(myna_\w+)\(", (prefix / "include/myna.h").read_text())
    assert sorted(symbols) == sorted(["MYNA_1", *(f"{name}@@MYNA_1" for name in declared)])


def test_python_example(library, tiny_models):
    example = ROOT / "examples/classify.py"
    output = run(sys.executable, example, tiny_models / "dense", PYTHONPATH=str(ROOT / "python"))
    assert len(re.findall(r"^(happy|angry)\t-\d", output, re.MULTILINE)) == 2


@pytest.mark.slow
def test_wheel_holds_the_package_and_the_program(tiny_models, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", ROOT)
    example = ROOT / "examples/classify.py"
    assert run(tmp_path / "bin/python", example, tiny_models / "dense", MYNA_LIBRARY="")
    reply = run(
        tmp_path / "bin/myna", "run", tiny_models / "scripted", "-p", "say count", "--temp", "0"
    )
    assert SCRIPTS["count"] in reply
