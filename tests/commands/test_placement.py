"""The flags that place a model, with logical CPUs and with Mesa's software driver as a GPU."""

import json
import re
from pathlib import Path

import pytest


@pytest.fixture
def score(call, models, tmp_path):
    """The perplexity, the saved predictions, and what the log says that each device holds."""
    text = tmp_path / "text"
    text.write_text("The tide turns at noon. " * 6)

    def run(*flags, model="dense"):
        words = ["-f", text, "-c", 64, "-ub", 16, "-t", 1, "--json", *flags]
        result = call("perplexity", models / model, *words)
        return json.loads(result.stdout), re.findall(r"(\w+) holds (.*?):", result.stderr)

    return run


@pytest.fixture
def software_gpu(myna, monkeypatch, tmp_path):
    drivers = list(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    if not (myna.parent / "libmyna-vulkan.so").exists() or not drivers:
        pytest.skip("needs the Vulkan back end and Mesa's lavapipe")
    monkeypatch.setenv("VK_DRIVER_FILES", ":".join(map(str, drivers)))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("LP_NUM_THREADS", "1")


def test_a_list_of_devices_shares_the_layers_and_keeps_the_bits(score):
    alone, held = score("--device", "cpu", model="recurrent")
    assert held == []
    split, held = score("--device", "cpu,cpu,cpu", "-ts", "1/0/2", model="recurrent")
    assert (split, held) == (alone, [("cpu", "layer 0"), ("cpu", "layer 1, the output")])
    assert score("--device", "cpu,cpu", "-sm", "none", model="recurrent") == (alone, [])


def test_two_gpus_give_the_bits_of_one_and_work_on_the_cpu_is_reported(score, software_gpu):
    alone, _ = score("--device", "vulkan0")
    split, held = score("--device", "Vulkan0,Vulkan0")
    assert split == alone and len(held) == 2
    mixed, held = score("--device", "vulkan0", "-ngl", 2, "-ot", r"blk\.[1-9]{1,2}\.ffn_.*=CPU")
    assert held == [("vulkan0", "layer 1, the output"), ("cpu", "layer 0, 4 single tensors")]
    assert mixed["perplexity"] == pytest.approx(alone["perplexity"], rel=0.01)


def test_flags_that_cannot_apply_are_passed_over_with_a_word(call, models):
    flags = ["-dev", "cpu", "-sm", "row", "-ts", "1,1", "-ot", "exps=CUDA77", "-cmoe", "-mg", 3]
    result = call("run", models / "dense", "-p", "hi", "-n", 1, "-t", 1, *flags)
    for warning in ["-sm row has no effect", "-ts has 2 shares", "exps=CUDA77 is left out"]:
        assert warning in result.stderr
    assert "PATTERN=DEVICE" in call("plan", models / "dense", "-ot", "exps", status=1).stderr
