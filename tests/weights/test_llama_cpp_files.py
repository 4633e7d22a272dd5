"""Files pass both ways between myna and llama.cpp's programs."""

import re

import numpy as np
import pytest
from small_checkpoints import gguf_tensors, gguf_types, random_weights, write_checkpoint


@pytest.mark.parametrize("mix", ["F32", "IQ3_M", pytest.param("IQ2_XS", marks=pytest.mark.slow)])
def test_llama_cpp_predicts_the_same_from_our_file(shop, folder, importance, mix):
    options = ["--type", mix, "--imatrix", importance, "--split-max-tensors", 9]
    model = shop.convert(folder, "m.gguf", *options)
    saving = ["-b", 64, "--kl-divergence-base", "theirs.bin"]
    shop.peer("llama-perplexity", "-m", model, *shop.reading, *saving)
    shop.score(model, "--kl-divergence-base", "ours.bin")
    tokens = [
        (shop.folder / name).read_bytes()[: 20 + 4 * 192] for name in ("ours.bin", "theirs.bin")
    ]
    assert tokens[0] == tokens[1]
    scores = shop.score(model, "--kl-divergence", "--kl-divergence-base", "theirs.bin")
    # The two round their activations differently.
    assert scores["kl_divergence"] < (1e-4 if mix == "F32" else 6e-3)
    assert scores["perplexity_ratio"] == pytest.approx(1, abs=1e-3 if mix == "F32" else 0.04)


def test_importance_matrices_agree(shop, original, importance):
    shop.peer("llama-imatrix", "-m", original, *shop.reading, "-b", 64, "--no-ppl", "-o", "i.gguf")
    ours, theirs = gguf_tensors(importance), gguf_tensors(shop.folder / "i.gguf")
    assert len(theirs) == 2 * 2 * 7
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-2, err_msg=name)
    shop.run("imatrix", "--in-file", "i.gguf", "--output-format", "dat", "-o", "i.dat")
    for file in importance, "i.dat":
        shop.peer("llama-quantize", "--imatrix", file, original, "q.gguf", "Q2_K_S", 1)
        assert 0 < shop.divergence("q.gguf", original) < 1


def planned_types(output, pattern):
    return {name: kind.upper() for name, kind in re.findall(pattern, output)}


MIXES = """Q8_0 Q6_K Q5_K_M Q5_0 Q4_K_M Q4_K_S Q4_0 IQ4_XS IQ4_NL Q3_K_L Q3_K_M Q3_K_S IQ3_M IQ3_S
    IQ3_XS IQ3_XXS Q2_K Q2_K_S IQ2_M IQ2_S IQ2_XS IQ2_XXS IQ1_M IQ1_S TQ2_0 Q1_0 MXFP4_MOE"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{}, {"tied": True, "experts": True}])
def test_mixes_choose_the_same_types(shop, kind):
    model = shop.convert(write_checkpoint(shop.folder / "m", random_weights(9, **kind)), "m.gguf")
    arguments = ["--dry-run", "--imatrix", shop.imatrix(model, "i.gguf"), model]
    stored = gguf_types(model)
    for mix in MIXES.split():
        output = shop.peer("llama-quantize", *arguments, mix)
        theirs = stored | planned_types(output, r"\] (\S+) +- .* -> .*\((\w+)\)")
        ours = planned_types(shop.run("quantize", *arguments, mix), r"(\S+) +\[.*\] +(\w+)")
        assert ours == theirs, mix
