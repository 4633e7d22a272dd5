"""`myna registry`, and the way of docs/adding-a-model.md."""

import json
import shutil
import statistics

import pytest
from checkpoint_edits import edit_config
from parity_cases import BUILT_IN, ROOT


@pytest.fixture
def listed(run_myna):
    def classes(*arguments):
        survey = json.loads(run_myna("registry", "--json", *arguments))
        return {c["name"]: c["evidence"] for a in survey["architectures"] for c in a["classes"]}

    return classes


def test_built_in_evidence_is_current(run_myna):
    assert "FAIL" not in run_myna("registry", "--check")
    assert run_myna("registry", "--markdown") == (ROOT / "docs" / "models.md").read_text()


def test_files_are_short(run_myna):
    architectures = json.loads(run_myna("registry", "--json"))["architectures"]
    assert statistics.median(architecture["lines"] for architecture in architectures) < 60


def test_every_architecture_agrees_with_the_reference_back_end(run_myna):
    names = [a["name"] for a in json.loads(run_myna("registry", "--json"))["architectures"]]
    printed = run_myna("selftest", "--architectures", "--device", "cpu", "-t", "1")
    assert [name for name in names if f"ok   {name}: " not in printed] == []


def test_changed_library_makes_evidence_stale(listed, run_myna, tmp_path):
    shutil.copy(BUILT_IN / "mamba2.lua", tmp_path)
    assert listed("--architectures", tmp_path)["Mamba2ForCausalLM"] == "checked"
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/blocks.lua").write_text((BUILT_IN / "lib/blocks.lua").read_text() + "\n")
    assert listed("--architectures", tmp_path)["Mamba2ForCausalLM"] == "mapped"
    printed = run_myna("registry", "--check", "--architectures", tmp_path, status=1)
    assert "FAIL mamba2: its evidence is stale" in printed and "FAIL coverage" in printed


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("LlamaForCausalLM", "also claimed by llama"),
        ("MPNetModel", "maps the look-alike MPNetModel"),
    ],
)
def test_conflicting_claims_fail(name, fault, run_myna, tmp_path):
    text = (BUILT_IN / "bert.lua").read_text().replace('"BertModel",', f'"BertModel", "{name}",')
    (tmp_path / "bert.lua").write_text(text)
    assert fault in run_myna("registry", "--check", "--architectures", tmp_path, status=1)


def test_census_counts_only_what_transformers_checked(run_myna, tmp_path):
    rows = "class\tmodels\nLlamaForCausalLM\t50\nPlamo3ForCausalLM\t30\nUnheard\t10\n"
    (tmp_path / "census.tsv").write_text("# denominator: 100\n" + rows)
    printed = run_myna("registry", "--census", tmp_path / "census.tsv")
    assert "checked  50 (50.00%)" in printed and "mapped   80 (80.00%)" in printed
    assert printed.index("Plamo3ForCausalLM") < printed.index("Unheard")
    (tmp_path / "census.tsv").write_text(rows + "Other\tmany\n")
    assert "census.tsv:5" in run_myna("registry", "--census", tmp_path / "census.tsv", status=1)


def test_from_a_name_to_a_verified_model(checkpoint, listed, run_myna, tmp_path):
    folder = checkpoint("qwen3", "Qwen3ForCausalLM-base")
    edit_config(folder, {"architectures": ["NormedForCausalLM"]})
    run_myna("registry", "new", "normed", cwd=tmp_path)
    assert "exists already" in run_myna("registry", "new", "normed", cwd=tmp_path, status=1)
    mine = ("--architectures", tmp_path / "my-architectures")
    assert listed(*mine)["NormedForCausalLM"] == "declared"
    assert "does not use: model.layers.0.self_attn.k_norm" in run_myna(
        "info", folder, *mine, status=1
    )

    file = tmp_path / "my-architectures/normed.lua"
    norms = "q, k = rms_norm(q, layer.attn_q_norm, m.eps), rms_norm(k, layer.attn_k_norm, m.eps)\n"
    file.write_text(file.read_text().replace("x = x + layer.attn", norms + "x = x + layer.attn"))
    assert "96/96" in run_myna("verify", folder, "--replay", folder.parent / "recording", *mine)
    run_myna("registry", "--check", *mine)
