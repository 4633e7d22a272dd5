"""`convert`, `quantize` and `--quantize`."""

import resource
import signal
import subprocess
import time

import gguf
import numpy as np
import pytest
from small_checkpoints import gguf_tensors, gguf_types, random_weights, write_checkpoint


def test_a_converted_file_is_the_same_model(shop, folder, original):
    assert shop.score(original) == shop.score(folder)
    fields = gguf.GGUFReader(original).fields
    assert fields["general.name"].contents() == "small"
    assert fields["tokenizer.chat_template"].contents() == "{{ messages[0].content }}"


def test_half_floats_are_kept_but_norms_widen(shop):
    halves = {name: array.astype(np.float16) for name, array in random_weights().items()}
    types = gguf_types(shop.convert(write_checkpoint(shop.folder / "m", halves), "m.gguf"))
    assert all(kind == ("F32" if "norm" in name else "F16") for name, kind in types.items())


@pytest.mark.parametrize("mix", ["Q4_K_M", "IQ3_XS", "TQ1_0", "MXFP4"])
def test_the_gguf_package_decodes_what_myna_does(shop, folder, importance, mix):
    quantized = shop.convert(folder, "q.gguf", "--type", mix, "--imatrix", importance)
    widened = gguf_tensors(shop.convert(quantized, "w.gguf", "--type", "F32"))
    for name, values in gguf_tensors(quantized).items():
        np.testing.assert_array_equal(values, widened[name], name)


@pytest.mark.parametrize("mix", ["Q4_K_M", "NVFP4"])
def test_quantizing_at_load_equals_the_file(shop, folder, original, mix):
    from_file = shop.score(shop.convert(folder, "q.gguf", "--type", mix), "--base", original)
    assert 1e-5 < from_file["kl_divergence"] < 0.2
    assert shop.score(folder, "--quantize", mix, "--base", original) == from_file


def test_importance_lowers_the_divergence(shop, original, importance):
    plain = shop.divergence(original, original, "--quantize", "Q2_K")
    weighted = shop.divergence(original, original, "--quantize", "Q2_K", "--imatrix", importance)
    assert weighted < 0.9 * plain


def test_size_is_met_and_beats_the_mix(shop, original, importance):
    mix = shop.convert(original, "mix.gguf", "--type", "Q3_K_M", "--imatrix", importance)
    size = mix.stat().st_size
    fitted = shop.convert(original, "fit.gguf", "--size", size, "--imatrix", importance)
    assert 0.98 * size < fitted.stat().st_size <= size
    assert shop.divergence(fitted, original) < shop.divergence(mix, original)


def test_overrides_outrank_the_mix(shop, original):
    (shop.folder / "types").write_text("ffn_up=q5_0\nattn_k=f16")
    options = ["--tensor-type", r"blk\.\d*[13579]\.ffn_=q8_0", "--tensor-type-file", "types"]
    options += ["--token-embedding-type", "q4_1", "--leave-output-tensor", "--pure"]
    options += ["--override-kv", "general.name=str:other,llama.context_length=int:99"]
    shop.run("quantize", *options, original, "q.gguf", "q4_k_m", 1)
    expected = {"blk.1.ffn_up": "Q8_0", "blk.0.ffn_up": "Q5_0", "blk.0.attn_k": "F16"}
    expected |= {"token_embd": "Q4_1", "output": "F32", "blk.1.attn_v": "Q4_K"}
    types = gguf_types(shop.folder / "q.gguf")
    assert {name: types[f"{name}.weight"] for name in expected} == expected
    length = gguf.GGUFReader(shop.folder / "q.gguf").fields["llama.context_length"]
    assert (length.contents(), length.types) == (99, [gguf.GGUFValueType.UINT32])


def test_a_dry_run_tells_the_size_and_the_output_has_a_usual_name(shop, original):
    (shop.folder / "in.gguf").symlink_to(original)
    size = int(shop.run("quantize", "--dry-run", "in.gguf", "Q8_0").splitlines()[-1].split()[0])
    assert [path.name for path in shop.folder.glob("*.gguf")] == ["in.gguf"]
    assert shop.run("quantize", "in.gguf", "7", 1) == "ggml-model-Q8_0.gguf\n"
    assert (shop.folder / "ggml-model-Q8_0.gguf").stat().st_size == size


def test_pruning_renumbers_the_layers(shop, original):
    pruned = shop.convert(original, "p.gguf", "--prune-layers", "0")
    kept = gguf_tensors(pruned)["blk.0.ffn_up.weight"]
    np.testing.assert_array_equal(kept, gguf_tensors(original)["blk.1.ffn_up.weight"])
    assert shop.score(pruned)["perplexity"] > 1


def test_splitting_and_merging_lose_nothing(shop, original):
    first = shop.convert(original, "s.gguf", "--split-max-size", "1.2M")
    assert first.name == "s-00001-of-00003.gguf"
    assert shop.score(first) == shop.score(original)
    assert shop.convert(first, "merged.gguf").read_bytes() == original.read_bytes()
    assert (
        shop.run("quantize", "--keep-split", first, "q.gguf", "Q8_0") == "q-00001-of-00003.gguf\n"
    )


def test_threads_do_not_change_the_file(shop, folder):
    files = [shop.convert(folder, f"{n}.gguf", "--type", "Q5_0", "-t", n) for n in (1, 3)]
    assert files[0].read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--type Q9", "choose one of F32"),
        ("--type IQ2_XS", "myna imatrix"),
        ("--size 10K", "needs at least"),
        ("--size 4X", "expected a size"),
        ("--size 1G --type Q8_0", "not both"),
        ("--tensor-type ffn=i8", "not a tensor type"),
        ("--tensor-type (=q8_0", "("),
        ("--prune-layers 2", "layers 0 to 1"),
        ("--type Q8_0 --imatrix text.txt", "text.txt: truncated or damaged"),
        ("-o absent/m.gguf", "cannot write absent/m.gguf"),
    ],
)
def test_mistakes_are_named(shop, original, arguments, message):
    assert message in shop.error("convert", original, "-o", "m.gguf", *arguments.split())
    assert [path.name for path in shop.folder.iterdir()] == ["text.txt"]


def test_inputs_are_never_harmed(shop, folder):
    own = shop.convert(folder, "own.gguf", "--type", "Q8_0")
    before = own.read_bytes()
    assert "--allow-requantize" in shop.error("quantize", own, "other.gguf", "Q4_0")
    assert "is an input" in shop.error("quantize", "--allow-requantize", own, "./own.gguf", "Q4_0")
    assert "is an input" in shop.error("convert", folder, "-o", folder / "model.safetensors")
    assert own.read_bytes() == before


@pytest.mark.parametrize(("value", "mix"), [(np.nan, "Q4_K_M"), (1e6, "F16")])
def test_a_value_that_the_type_cannot_hold_is_refused(shop, value, mix):
    weights = random_weights()
    weights["model.layers.0.mlp.up_proj.weight"][3, 5] = value
    model = write_checkpoint(shop.folder / "m", weights)
    assert "ffn_up.weight: it holds" in shop.error("convert", model, "-o", "m.gguf", "--type", mix)


@pytest.mark.parametrize("room", [100, 300_000])
def test_a_full_disk_leaves_the_old_file(shop, original, room):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    (shop.folder / "m.gguf").write_text("old")
    message = shop.error("convert", original, "-o", "m.gguf", preexec_fn=limit_files)
    assert "cannot write m.gguf: File too large" in message
    assert [path.read_text() for path in shop.folder.glob("m.*")] == ["old"]


def test_a_kill_leaves_no_half_file(shop, original):
    arguments = [original, "-o", "m.gguf", "--type", "Q4_0", "-t", "1"]
    whole = shop.convert(original, "whole.gguf", *arguments[3:]).read_bytes()
    target, partial = shop.folder / "m.gguf", shop.folder / "m.gguf.incomplete"
    for step in range(8):
        target.write_bytes(b"old")
        partial.unlink(missing_ok=True)
        process = subprocess.Popen([shop.myna, "convert", *arguments], cwd=shop.folder)
        while process.poll() is None and size_of(partial) <= len(whole) * step // 8:
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL if step % 2 else signal.SIGTERM)
        process.wait()
        assert target.read_bytes() in (b"old", whole)
    partial.write_bytes(b"left over")
    shop.run("convert", *arguments)
    assert target.read_bytes() == whole and not partial.exists()


def size_of(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
