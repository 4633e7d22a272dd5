"""Published checkpoints say the same thing in several ways, and each must give the same model."""

import json
import shutil
import subprocess

import pytest
from safetensors.numpy import load_file, save_file
from server_harness import user
from server_models import IDS, PIECES


@pytest.fixture
def variant(models, tmp_path):
    """Copies a model. A setting of None is left out."""

    def copy(name, source="dense", **settings):
        folder = shutil.copytree(models / source, tmp_path / name)
        config = json.loads((folder / "config.json").read_text()) | settings
        kept = {key: value for key, value in config.items() if value is not None}
        (folder / "config.json").write_text(json.dumps(kept))
        return folder

    return copy


@pytest.fixture
def scores(start, tmp_path):
    def probe(*names):
        server = start("--models-dir", tmp_path, "-c", 256, model=None)
        return [server.probe(model=name) for name in names]

    return probe


def test_every_spelling_of_rope_gives_the_same_logits(variant, scores):
    linear = {"rope_type": "linear", "factor": 4.0}
    variant("old", rope_theta=50.0, rope_scaling={"type": "linear", "factor": 4.0})
    variant("later", rope_theta=50.0, rope_scaling=linear)
    variant("nested", rope_theta=None, rope_parameters=linear | {"rope_theta": 50.0})
    variant("unscaled", rope_theta=50.0)
    variant("usual-base", rope_scaling=linear)
    old, later, nested, *others = scores("old", "later", "nested", "unscaled", "usual-base")
    assert old == later == nested and old not in others


def test_tied_embeddings_stand_in_for_an_absent_head(variant, scores):
    tied, untied = variant("tied", tie_word_embeddings=True), variant("untied")
    weights = load_file(tied / "model.safetensors")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"].copy()
    save_file(weights, untied / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, tied / "model.safetensors")
    first, second = scores("tied", "untied")
    assert first == second


def test_each_end_token_of_the_generation_config_ends_a_reply(myna, variant, start, tmp_path):
    folder = variant("folder", "scripted")
    ends = [IDS[PIECES[script][1]] for script in ["count", "code"]]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    subprocess.run([myna, "convert", folder, "-o", tmp_path / "file.gguf"], check=True)
    server = start("--models-dir", tmp_path, "-c", 256, "--temp", 0, model=None)
    for model in ["folder", "file"]:
        for script in ["count", "code"]:
            reply = server.json("/completion", {"model": model, "prompt": f"<cue:{script}>"})
            assert (reply["stop_type"], reply["tokens_predicted"]) == ("eos", 2)


def test_a_base_model_does_not_write_the_users_next_turn(variant, start):
    folder = variant("base", "scripted")
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|im_end|>"}))
    body = {"messages": user("hi"), "regex": "Yes\\.\nUser: More"}
    choice = start(model=folder).json("/v1/chat/completions", body)["choices"][0]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Yes.", "stop")
