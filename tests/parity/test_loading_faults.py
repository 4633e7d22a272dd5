"""A checkpoint that cannot be loaded gets a message that names the cause."""

import os

import pytest
from checkpoint_edits import edit_config, edit_tensors

UP = "model.layers.1.mlp.up_proj.weight"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden_size": 64}, "embed_tokens"),
        ({"intermediate_size": 40}, "gate_proj"),
        ({"num_hidden_layers": 3}, "lacks the tensor model.layers.2."),
        ({"num_hidden_layers": 1}, "does not use: model.layers.1."),
        ({"num_key_value_heads": 3}, "k_proj"),
        ({"num_attention_heads": 0}, "num_attention_heads must be a positive integer"),
        ({"rms_norm_eps": "small"}, "rms_norm_eps must be a finite number"),
        ({"hidden_act": "unheard"}, "the activation 'unheard' is not handled"),
        ({"rope_parameters": {"rope_type": "unheard"}}, "RoPE scaling 'unheard' is not handled"),
        ({"final_logit_softcapping": 30}, "final_logit_softcapping, which changes the mathematics"),
    ],
)
def test_config_at_odds_with_the_architecture(changes, cause, llama, run_myna):
    edit_config(llama, changes)
    printed = run_myna("info", llama, status=1)
    assert cause in printed and "architectures/llama.lua:" in printed


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda tensors: tensors.pop(UP), f"lacks the tensor {UP}"),
        (lambda tensors: tensors.pop("lm_head.weight"), "the embeddings are not tied"),
        (lambda tensors: tensors.update({UP: tensors[UP][:, :16].copy()}), UP),
        (lambda tensors: tensors.update(spare=tensors[UP]), "does not use: spare"),
    ],
)
def test_tensors_at_odds_with_the_architecture(edit, cause, llama, run_myna):
    edit_tensors(llama, edit)
    assert cause in run_myna("info", llama, status=1)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_truncated_file(name, llama, run_myna):
    os.truncate(llama / name, (llama / name).stat().st_size // 2)
    assert name in run_myna("info", llama, status=1)


def test_unknown_class_gets_a_suggestion_and_is_never_guessed(llama, run_myna, verifier):
    edit_config(llama, {"architectures": ["LlamaTunedForCausalLM"]})
    printed = run_myna("info", llama, status=1)
    assert "pass --architecture llama" in printed and "myna registry new" in printed
    replay = ("--replay", llama.parent / "recording")
    assert verifier.run(llama, *replay, "--architecture", "llama")["passed"]


def test_unknown_class_that_fits_nothing_gets_the_nearest_name(llama, run_myna):
    edit_config(llama, {"architectures": ["Lama"]})
    edit_tensors(llama, lambda tensors: tensors.update(spare=tensors[UP]))
    printed = run_myna("info", llama, status=1)
    assert "The nearest by name is llama" in printed and "--architecture " not in printed


def test_look_alike_gets_its_reason(llama, run_myna):
    edit_config(llama, {"architectures": ["MPNetModel"]})
    assert "The nearest is bert, but it adds" in run_myna("info", llama, status=1)


def test_causal_bert_is_never_the_encoder(checkpoint, run_myna):
    folder = checkpoint("bert-causal", "BertLMHeadModel-base")
    assert "is_decoder" in run_myna("info", folder, "--architecture", "bert", status=1)
    edit_config(folder, {"is_decoder": False})
    assert "reads both ways" in run_myna("info", folder, status=1)


def test_faulty_file_of_the_user(llama, run_myna, tmp_path):
    (tmp_path / "mine.lua").write_text("-- Mine.\nreturn architecture { nmae = 'mine' }\n")
    printed = run_myna("info", llama, "--architectures", tmp_path, status=1)
    assert "mine.lua:2: unknown field 'nmae'; the nearest is 'name'" in printed
    assert "cannot read" in run_myna(
        "info", llama, "--architectures", tmp_path / "absent", status=1
    )


def test_prompt_beyond_a_table_of_positions(checkpoint, run_myna):
    folder = checkpoint("gpt2", "GPT2LMHeadModel-base")
    edit_config(folder, {"n_positions": 100})
    printed = run_myna("verify", folder, "--replay", folder.parent / "recording", status=1)
    assert "exceed the context of 100" in printed
