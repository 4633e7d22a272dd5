"""Published tokenizers, from tokenizer.json and from the older files beside it."""

import shutil
from pathlib import Path

import huggingface_hub
import pytest
import sentencepiece
from tokenizers import Tokenizer

FILES = ["tokenizer*", "vocab.*", "merges.txt", "spiece.model", "special*", "config.json"]


def download(name):
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=FILES))
    except OSError as error:
        pytest.skip(f"{name} did not download: {error}")


def without_tokenizer_json(folder, target):
    for pattern in FILES:
        for file in folder.glob(pattern):
            if file.name != "tokenizer.json":
                shutil.copy(file, target)
    return target


def reference_of(folder):
    """The library's tokenizer, and the names of a few of its special tokens."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    added = tokenizer.get_added_tokens_decoder()
    names = [added[id].content for id in sorted(added)]
    return (lambda text: tokenizer.encode(text).ids), names[-1:] + names[1:3]


@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-t5/t5-small",
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        pytest.param("FacebookAI/xlm-roberta-base", marks=pytest.mark.slow),
    ],
)
def test_tokenizer_json(name, varied_texts, assert_same_ids):
    folder = download(name)
    reference, names = reference_of(folder)
    runs = " ".join(letter * length for letter in "_-=a" for length in range(1, 80, 3))
    assert_same_ids(folder, [runs, *varied_texts(names, count=1, length=8000)], reference)


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"]
)
def test_older_files(name, varied_texts, assert_same_ids, tmp_path):
    folder = download(name)
    reference, names = reference_of(folder)
    # Only tokenizer.json says that <mask> takes the space before it.
    texts = varied_texts([name for name in names if name != "<mask>"], count=1, length=8000)
    assert_same_ids(without_tokenizer_json(folder, tmp_path), texts, reference)


def test_sentencepiece_file(varied_texts, assert_same_ids, tmp_path):
    folder = without_tokenizer_json(download("google-t5/t5-small"), tmp_path)
    reference = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    texts = [text.replace("x" * 120, "x") for text in varied_texts(count=1, length=8000)]
    assert_same_ids(folder, texts, lambda text: reference.encode(text, add_eos=True))
    assert_same_ids(folder, ["<extra_id_0>"], lambda _: [32099, 1])
