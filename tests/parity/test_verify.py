"""`myna verify` notices a difference, and says where it is."""

import os
import sys

import pytest
from checkpoint_edits import edit_config, edit_tensors


@pytest.mark.parametrize(
    ("tensor", "where"),
    [
        ("model.layers.0.self_attn.k_proj.weight", "layer 0 "),
        ("model.layers.1.mlp.down_proj.weight", "layer 1 "),
        ("model.norm.weight", "what follows the last layer"),
    ],
)
def test_names_the_first_layer_that_diverges(tensor, where, llama, run_myna):
    edit_tensors(llama, lambda tensors: tensors.update({tensor: tensors[tensor] * 1.02}))
    printed = run_myna("verify", llama, "--replay", llama.parent / "recording", status=1)
    assert f"first to diverge {where}" in printed


def test_prompts_reach_past_the_window(checkpoint, verifier):
    folder = checkpoint("gptneo", "GPTNeoForCausalLM-base")
    edit_config(folder, {"window_size": 21})
    assert verifier.run(folder, "--replay", folder.parent / "recording")["first_bad_layer"] == 1


def test_not_a_number_fails(llama, verifier):
    edit_tensors(llama, lambda tensors: tensors["model.norm.weight"].fill(float("nan")))
    assert verifier.run(llama, "--replay", llama.parent / "recording")["same_top"] == 0


def test_another_pooling_fails(checkpoint, verifier):
    folder = checkpoint("bert", "BertModel-mean")
    assert not verifier.run(folder, "--replay", folder.parent / "recording", "--pooling", "cls")[
        "passed"
    ]


def test_overrides_take_the_place_of_the_config(checkpoint, verifier):
    folder = checkpoint("llama", "LlamaForCausalLM-old_linear")
    edit_config(folder, {"rope_scaling": None, "rope_theta": 9.0})
    replay = (folder, "--replay", folder.parent / "recording", "--rope-scale", "4")
    assert not verifier.run(*replay)["passed"]
    assert verifier.run(*replay, "--rope-freq-base", "500")["passed"]
    assert verifier.run(*replay, "--override-kv", "llama.rope.freq_base=float:500")["passed"]
    assert "no setting" in verifier.run(*replay, "--override-kv", "llama.rope=int:1")["fault"]


def test_runs_the_python_that_the_environment_names(llama, run_myna):
    environment = os.environ | {"MYNA_PYTHON": sys.executable}
    assert "96/96" in run_myna("verify", llama, "-t", "1", env=environment)


def test_says_why_there_is_no_reference(llama, run_myna, tmp_path):
    assert "cannot run" in run_myna("verify", llama, "--python", tmp_path / "absent", status=1)
    assert "torch and transformers" in run_myna("verify", llama, "--python", "false", status=1)
    weights = llama / "model.safetensors"
    assert "not a recording" in run_myna("verify", llama, "--replay", weights, status=1)
