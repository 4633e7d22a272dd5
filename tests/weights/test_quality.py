"""`perplexity` and `imatrix`, against the same sums done in NumPy."""

import struct

import numpy as np
import pytest
from small_checkpoints import EXPERTS, gguf_tensors, random_weights, write_checkpoint


def read_logits(path):
    """The tokens of each chunk, and the log-probabilities at each scored position."""
    data = path.read_bytes()
    length, size, chunks = struct.unpack_from("<3i", data, 8)
    tokens = np.frombuffer(data, np.int32, chunks * length, 20).reshape(chunks, length)
    layout = [("step", "<f4"), ("floor", "<f4"), ("codes", "<u2", size + size % 2)]
    records = np.frombuffer(data, layout, offset=20 + tokens.nbytes)
    return tokens, records["floor"][:, None] + records["step"][:, None] * records["codes"][:, :size]


def test_scores_follow_from_the_predictions(shop, original):
    alone = shop.score(original, "--save-all-logits", "base.bin")
    shop.score(original, "--quantize", "Q4_0", "--save-all-logits", "other.bin")
    tokens, base = read_logits(shop.folder / "base.bin")
    other = read_logits(shop.folder / "other.bin")[1]
    surprise = -base[np.arange(len(base)), tokens[:, 33:].ravel()]
    assert alone["tokens"] == 3 * 31
    assert alone["perplexity"] == pytest.approx(np.exp(surprise.mean()), rel=1e-3)
    error = alone["perplexity"] * surprise.std(ddof=1) / len(base) ** 0.5
    assert alone["perplexity_error"] == pytest.approx(error, rel=1e-2)

    divergences = (np.exp(base) * (base - other)).sum(1)
    from_file = ["--kl-divergence", "--kl-divergence-base", "base.bin"]
    for baseline in from_file, ["--base", original]:
        scores = shop.score(original, "--quantize", "Q4_0", *baseline)
        assert scores["kl_divergence"] == pytest.approx(divergences.mean(), rel=1e-2)
        assert scores["kl_divergence_p90"] == pytest.approx(np.quantile(divergences, 0.9), rel=1e-2)
        assert scores["top1_agreement"] == pytest.approx((base.argmax(1) == other.argmax(1)).mean())
        assert scores["base_perplexity"] == pytest.approx(alone["perplexity"], rel=1e-3)


def test_a_model_does_not_diverge_from_itself(shop, original):
    report = shop.run("perplexity", "-m", original, *shop.reading, "--base", original, "-ub", 7)
    assert "KL divergence:    0.000000 +/- 0.000000" in report and "100.00" in report


def test_mistakes_in_scoring_are_named(shop, original):
    def error(*arguments):
        return shop.error("perplexity", original, *arguments)

    assert "give the text with -f" in error()
    assert "too few for one chunk of 9000" in error("-f", "text.txt", "-c", 9000)
    assert "not a file of logits" in error("--kl-divergence", "--kl-divergence-base", "text.txt")
    shop.score(original, "--save-all-logits", "base.bin")
    whole = (shop.folder / "base.bin").read_bytes()
    for damaged, message in [
        (whole[:-1], "truncated"),
        (whole[:12] + struct.pack("<i", 100) + whole[16:], "vocabulary of 100"),
        (whole[:20] + struct.pack("<i", 5000) + whole[24:], "tokens beyond"),
    ]:
        (shop.folder / "base.bin").write_bytes(damaged)
        assert message in error("--kl-divergence", "--kl-divergence-base", "base.bin")


def rms_norm(x, scale):
    return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * scale


def test_importance_is_the_square_of_each_input_for_each_expert(shop):
    weights = random_weights(experts=True)
    layer = {name[15:-7]: w for name, w in weights.items() if name.startswith("model.layers.0.")}
    layer["self_attn.o_proj"] *= 0
    model = write_checkpoint(shop.folder / "m", weights)
    sums = gguf_tensors(shop.imatrix(model, "i.gguf", "-ub", 24))
    shop.score(model, "--save-all-logits", "base.bin")
    embedded = weights["model.embed_tokens.weight"][
        read_logits(shop.folder / "base.bin")[0].ravel()
    ]

    def check(name, inputs, expert=...):
        assert sums[f"blk.0.{name}.weight.counts"][expert] == len(inputs)
        measured = sums[f"blk.0.{name}.weight.in_sum2"][expert]
        np.testing.assert_allclose(measured, (inputs * inputs).sum(0), rtol=1e-3)

    check("attn_k", rms_norm(embedded, layer["input_layernorm"]))
    x = rms_norm(embedded, layer["post_attention_layernorm"])
    choices = np.argsort(-x @ layer["block_sparse_moe.gate"].T)[:, :2]
    for expert in range(EXPERTS):
        own = x[(choices == expert).any(1)]
        gate, up = (own @ layer[f"block_sparse_moe.experts.{expert}.w{n}"].T for n in (1, 3))
        check("ffn_up_exps", own, expert)
        check("ffn_down_exps", gate / (1 + np.exp(-gate)) * up, expert)
    assert sums["output.weight.counts"] == 3 * 64
    assert "IQ2_XS" in shop.run(
        "convert", model, "--dry-run", "--type", "IQ2_XS", "--imatrix", "i.gguf"
    )


def test_importance_files_merge_in_both_forms(shop, folder, importance):
    shop.imatrix(folder, "first.gguf", "--chunks", 1)
    shop.imatrix(folder, "whole.gguf", "--from-chunk", 1, "--chunks", 2, "--in-file", "first.gguf")
    shop.run("imatrix", "--in-file", "whole.gguf", "--output-format", "dat", "-o", "old.dat")
    shop.run("imatrix", "--in-file", "old.dat,old.dat", "-o", "again.gguf")
    expected = gguf_tensors(importance)
    for file in "whole.gguf", "again.gguf":
        merged = gguf_tensors(shop.folder / file)
        assert merged.keys() == expected.keys()
        sums, counts = "blk.1.ffn_down.weight.in_sum2", "blk.1.ffn_down.weight.counts"
        means = expected[sums] / expected[counts]
        np.testing.assert_allclose(merged[sums] / merged[counts], means, rtol=1e-4)
