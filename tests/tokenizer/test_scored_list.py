"""PLaMo's kind of tokenizer, from tokenizer.jsonl and from GGUF."""

import json
import os
import random
import subprocess
from pathlib import Path

import gguf
import pytest

SPECIAL = [f"<|plamo:{name}|>" for name in ("unk", "bos", "eos", "pad", "op")]
TYPES = {"NORMAL": 1, "UNKNOWN": 2, "CONTROL": 3, "BYTE": 6}


def make_rows(scores):
    rows = [[name, 0, "CONTROL" if index else "UNKNOWN"] for index, name in enumerate(SPECIAL)]
    rows += [[f"<0x{byte:02X}>", 0, "BYTE"] for byte in range(256)]
    return rows + [[text, score, "NORMAL"] for text, score in scores.items()]


def write_folder(folder, rows, **config):
    (folder / "tokenizer.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def write_gguf(path, rows):
    writer = gguf.GGUFWriter(path, "plamo3")
    writer.add_tokenizer_model("plamo2")
    writer.add_token_list([row[0] for row in rows])
    writer.add_token_scores([float(row[1]) for row in rows])
    writer.add_token_types([TYPES[row[2]] for row in rows])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def test_ties_bytes_and_runs(assert_same_ids, tmp_path):
    rows = make_rows({"a": -1, "aa": -1, "b": -1, "ba": -0.5, " ": -1, " b": -0.5})
    a, aa, b, ba, space, space_b = range(261, 267)
    whole = {"aaa": [aa, a], "é<|plamo:op|>": [200, 174, 4], "baaaaa": [ba, aa, aa]}
    assert_same_ids(write_folder(tmp_path, rows), whole, whole.get)
    assert_same_ids(write_gguf(tmp_path / "vocabulary.gguf", rows), whole, whole.get)
    cut = {"baaaaa": [1, b, aa, aa, a], "a b  b": [1, a, space_b, space, space, b]}
    folder = tmp_path / "cut"
    folder.mkdir()
    write_folder(
        folder,
        rows,
        add_bos_token=True,
        break_around_repeated_chars_threshold=4,
        break_around_consecutive_spaces_threshold=2,
    )
    assert_same_ids(folder, cut, cut.get)


def test_agrees_with_llama_cpp(assert_same_ids, tmp_path):
    if "MYNA_LLAMA_BIN" not in os.environ:
        pytest.skip("MYNA_LLAMA_BIN is not set")
    rng = random.Random(3)
    words = ["".join(rng.choices("ab 日本", k=rng.randint(1, 4))) for _ in range(150)]
    rows = make_rows({word: -rng.randint(1, 12) / 4 for word in words})
    model = write_gguf(tmp_path / "vocabulary.gguf", rows)
    text = "".join(rng.choices([*"ab 日本" * 9, "é", "😀", SPECIAL[4]], k=3000))
    command = [
        Path(os.environ["MYNA_LLAMA_BIN"], "llama-tokenize"),
        "-m",
        model,
        "--ids",
        "-p",
        text,
    ]
    ids = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert_same_ids(model, [text], lambda _: ids)
