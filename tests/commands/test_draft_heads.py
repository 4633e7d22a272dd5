"""Multi-token-prediction heads. A fault in one leaves replies right, so these are made to agree
with their models exactly, and every drafted token must be kept."""

import re

import gguf
import numpy as np
import pytest
from draft_heads import FAMILIES, WIDTH, write_with_head
from server_models import IDS, random_weights


def add_gguf_head(source, target, architecture, projection, alone=False):
    """The same head, under the names that llama.cpp's converter gives it."""
    reader, writer = gguf.GGUFReader(source), gguf.GGUFWriter(target, architecture)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and not key.endswith((".architecture", ".block_count")):
            writer.add_key_value(key, field.contents(), *field.types[:2])
    writer.add_block_count(2)
    writer.add_nextn_predict_layers(1)
    tensors = {tensor.name: tensor.data for tensor in reader.tensors}
    tensors |= {name.replace("blk.0.", "blk.1."): data for name, data in tensors.items()}
    head = {"enorm": np.ones(WIDTH), "hnorm": np.ones(WIDTH), "eh_proj": projection}
    head["shared_head_norm"] = tensors["output_norm.weight"]
    tensors |= {f"blk.1.nextn.{name}.weight": data for name, data in head.items()}
    for name, data in tensors.items():
        if not (alone and name.startswith("blk.0.")):
            writer.add_tensor(name, data.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def kept_share(call, folder, *flags, drafter=()):
    words = [
        "run",
        folder,
        "-t",
        1,
        "-c",
        512,
        "-no-cnv",
        "-n",
        100,
        "--ignore-eos",
        "-s",
        1,
        *flags,
    ]
    lengths = ["--spec-draft-n-min", 3, "--spec-draft-n-max", 3]
    result = call(*words, "--spec-type", "draft-mtp", *lengths, *drafter)
    assert result.stdout == call(*words).stdout
    kept, drafted = map(int, re.search(r"drafts: (\d+) of (\d+)", result.stderr).groups())
    return kept / drafted


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("form", ["folder", "converted", "published", "apart"])
def test_the_head_attends_to_the_tokens_at_their_positions(call, tmp_path, name, form):
    """It passes each token's embedding to its block, and so is the model itself."""
    weights = random_weights(WIDTH, [FAMILIES[name]["mixer"]], 1)
    weights["model.embed_tokens.weight"] = np.sign(weights["model.embed_tokens.weight"])
    projection = np.eye(WIDTH, 2 * WIDTH)
    folder = write_with_head(tmp_path / name, FAMILIES[name], weights, projection)
    drafter = []
    if form == "converted":
        call("convert", folder, "--draft-head", "-o", tmp_path / "head.gguf")
        folder = tmp_path / "head.gguf"
    elif form == "published":
        call("convert", folder, "--outtype", "f32", "--outfile", tmp_path / "plain.gguf")
        folder = add_gguf_head(tmp_path / "plain.gguf", tmp_path / "head.gguf", name, projection)
    elif form == "apart":
        call("convert", folder, "-o", tmp_path / "plain.gguf")
        folder = tmp_path / "plain.gguf"
        drafter = ["-md", add_gguf_head(folder, tmp_path / "mtp.gguf", name, projection, True)]
        assert "--spec-type draft-mtp" in call("run", folder, "-p", "a", *drafter, status=1).stderr
    assert kept_share(call, folder, "-p", "the tide table " * 6, drafter=drafter) == 1


@pytest.mark.parametrize("name", FAMILIES)
def test_the_head_reads_the_state_of_the_token_before(call, tmp_path, name):
    """The model recites the alphabet. The head ignores its token, and moves the state on by one."""
    family = FAMILIES[name]
    weights = random_weights(WIDTH, [family["mixer"]], 1)
    weights = {n: np.full(w.shape, family["unit"] * (w.ndim == 1)) for n, w in weights.items()}
    letters = np.zeros((len(IDS), WIDTH))
    letters[ord("a") + np.arange(26), np.arange(26)] = 1
    step = np.zeros((WIDTH, WIDTH))
    step[(np.arange(26) + 1) % 26, np.arange(26)] = 1
    weights |= {"model.embed_tokens.weight": letters, "lm_head.weight": letters @ step}
    projection = np.hstack([np.zeros_like(step), step])
    folder = write_with_head(tmp_path / name, family, weights, projection)
    assert kept_share(call, folder, "-p", "abc", "--temp", 0) == 1


@pytest.mark.parametrize("model", ["dense", "recurrent"])
def test_a_model_without_a_head_says_so(call, models, model):
    result = call("run", models / model, "-p", "a", "--spec-type", "draft-mtp", status=1)
    assert "no multi-token-prediction head" in result.stderr
