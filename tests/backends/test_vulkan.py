"""The Vulkan back end on Mesa's software driver, under the validation layers.

The driver takes seconds to compile each case's shaders, so only a few cases run by default.
"""

import os
import subprocess

import pytest


@pytest.fixture
def run(myna, lavapipe, tmp_path):
    environment = os.environ | lavapipe() | {"XDG_CACHE_HOME": str(tmp_path)}

    def call(*words, **variables):
        return subprocess.run(
            [myna, *words], env=environment | variables, capture_output=True, text=True, check=False
        )

    return call


def assert_passes_silently(result):
    lines = result.stdout.splitlines()
    assert result.returncode == 0, result.stdout + result.stderr
    assert "llvmpipe" in lines[0]
    assert lines[1:-1]
    assert [line for line in lines[1:-1] if not line.startswith("ok ")] == []
    assert result.stderr == ""


@pytest.mark.parametrize(
    "cases",
    ["linear Q4_K", "experts Q6_K", "grouped, Q8_0", "state 23", "pool_spans", "integer modulo"],
)
def test_cases_agree_with_the_reference(run, cases):
    assert_passes_silently(run("selftest", "--device", "vulkan", "--filter", cases))


@pytest.mark.parametrize("cases", ["experts Q6_K", "experts Q4_0"])
def test_experts_can_be_cached_from_the_cpu(run, cases):
    words = ["selftest", "--device", "vulkan", "--experts", "cpu", "--filter", cases]
    assert_passes_silently(run(*words))


@pytest.mark.slow
@pytest.mark.parametrize("without", ["", "matrices", "matrices,dot-products"])
@pytest.mark.parametrize("cases", ["linear Q4_K", "experts Q6_K", "grouped, F16"])
def test_each_path_of_a_newer_driver_agrees(run, lavapipe, cases, without):
    words = ["selftest", "--device", "vulkan", "--filter", cases]
    assert_passes_silently(run(*words, **lavapipe(newer=True), MYNA_VULKAN_WITHOUT=without))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--architectures"]])
def test_everything_agrees_with_the_reference(run, flags):
    assert_passes_silently(run("selftest", "--device", "vulkan", *flags))


def test_devices_lists_software_but_auto_does_not_take_it(run):
    listed = {line.split()[0]: line for line in run("devices").stdout.splitlines()}
    assert "GiB free" in listed["cpu"]
    assert listed["vulkan0"].endswith("in software")
    chosen = run("selftest", "--filter", "map add")
    assert chosen.returncode == 0
    assert "llvmpipe" not in chosen.stdout


def test_a_missing_device_or_driver_is_named(run, tmp_path):
    beyond = run("selftest", "--device", "vulkan7")
    assert beyond.returncode == 1
    assert "there is no vulkan7: the last device is vulkan0" in beyond.stderr
    absent = run("selftest", "--device", "vulkan", VK_DRIVER_FILES=str(tmp_path / "none.json"))
    assert absent.returncode == 1
    assert "no Vulkan driver" in absent.stderr


def test_a_damaged_pipeline_cache_is_replaced(run, tmp_path):
    words = ["selftest", "--device", "vulkan", "--filter", "map add"]
    assert_passes_silently(run(*words))
    (file,) = tmp_path.glob("myna/vulkan-*.pipelines")
    whole = file.read_bytes()
    file.write_bytes(whole[:-5])
    assert_passes_silently(run(*words))
    assert file.read_bytes() == whole
