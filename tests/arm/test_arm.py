"""Cross-compiles the CPU back end for Arm, and holds it to the reference under qemu."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1] / "src"
COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
# As in src/backends/cpu/kernels/CMakeLists.txt.
KERNELS = {"neon": "armv8.2-a+dotprod", "i8mm": "armv8.2-a+dotprod+i8mm"}
# Each group is compiled as one file, without optimisation, which would take minutes.
GROUPS = [
    ["formats/**/*.cpp"],
    ["graph/*.cpp", "base/error.cpp", "base/memory.cpp", "base/processor.cpp", "base/system.cpp"],
    ["backends/device.cpp", "backends/host_state.cpp", "backends/cpu/*.cpp"]
    + ["backends/reference/*.cpp", "backends/selftest/*case*.cpp"],
]


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result.stdout


def compile_together(unit, patterns, *flags):
    paths = [path for pattern in patterns for path in sorted(SOURCE.glob(pattern))]
    unit.write_text("".join(f'#include "{path}"\n' for path in paths))
    common = ["-std=c++20", "-ffp-contract=off", "-I", SOURCE, "-idirafter", "/usr/include"]
    run(COMPILER, *common, *flags, "-c", unit, "-o", unit.with_suffix(".o"))
    return unit.with_suffix(".o")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    for tool in (COMPILER, EMULATOR):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    folder = tmp_path_factory.mktemp("arm")
    groups = [*GROUPS[:-1], [*GROUPS[-1], "../tests/arm/agreement.cpp"]]
    objects = [compile_together(folder / f"{i}.cpp", group) for i, group in enumerate(groups)]
    for name, architecture in KERNELS.items():
        flags = [f"-DMYNA_ISA={name}", f"-march={architecture}"]
        sources = ["backends/cpu/kernels/*.cpp"]
        objects.append(compile_together(folder / f"{name}.cpp", sources, *flags))
    # What the cases never call, such as reading from a drive, is left out.
    linking = ["-static", "-pthread", "-Wl,--unresolved-symbols=ignore-all"]
    run(COMPILER, *objects, *linking, "-o", folder / "agreement")
    return folder / "agreement"


@pytest.mark.parametrize(
    ("processor", "sets"),
    [("cortex-a53", "baseline"), ("neoverse-n1", "neon baseline"), ("max", "i8mm neon baseline")],
)
def test_the_kernels_are_chosen_by_what_the_processor_has(program, processor, sets):
    assert run(EMULATOR, "-cpu", processor, program, "--list").strip() == sets


def test_every_instruction_set_agrees_with_the_reference(program):
    lines = run(EMULATOR, "-cpu", "max", program).splitlines()[1:]
    assert [line for line in lines if not line.startswith("ok: ")] == []
    for name in KERNELS:
        for case in ("linear Q4_K", "linear BF16", "delta_rule, state 23", "map long expression"):
            assert any(line.startswith(f"ok: {case} on {name},") for line in lines)
