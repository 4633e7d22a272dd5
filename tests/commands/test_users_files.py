"""The files that users write give the same result however an editor saved them."""

import json

import pytest
from server_harness import Server

FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "both": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
}
REPLY = ["-n", 12, "--temp", 0, "-c", 256, "-t", 1]
QUESTION = ["--ask", "Is it late?", "-c", 1024, "-t", 1]
# For each flag, a text and the command that ends with it.
FILES = {
    "prompt": ("High tide\nis at noon.\n", ["run", *REPLY, "-f"]),
    "system": ("Be brief.\nBe kind.\n", ["run", *REPLY, "-p", "a", "-sysf"]),
    "grammar": (
        'root ::= a a\n\na ::= "x" | "é"\n',
        ["run", *REPLY, "-no-cnv", "-p", "a", "--grammar-file"],
    ),
    "schema": ('{\n"enum": ["é", 7]\n}\n', ["run", *REPLY, "-no-cnv", "-p", "a", "-jf"]),
    "template": (
        "a\n{{ messages[0].content }}\nb",
        ["run", *REPLY, "-p", "a", "--chat-template-file"],
    ),
    "state": ("The disk\nis full.\n", ["decide", *QUESTION, "--state-file"]),
    "states": ('"one"\n\n{"state": "two"}\n', ["decide", *QUESTION, "--file"]),
    "types": (
        "attn_q=q8_0\n\nffn_up=q4_0\n",
        ["convert", "--dry-run", "--type", "Q5_0", "--tensor-type-file"],
    ),
}


@pytest.fixture
def read(call, models, tmp_path):
    def run(words, content, status=0):
        path = tmp_path / "marée haute.txt"
        path.write_bytes(content)
        return call(words[0], "-m", models / "dense", *words[1:], path, status=status)

    return run


@pytest.mark.parametrize("kind", FILES)
def test_marks_and_line_ends_change_nothing(read, kind):
    text, words = FILES[kind]
    expected = read(words, text.encode()).stdout
    assert expected
    assert {name: read(words, save(text)).stdout for name, save in FORMS.items()} == dict.fromkeys(
        FORMS, expected
    )
    assert "UTF-16: save it as UTF-8" in read(words, text.encode("utf-16"), status=1).stderr


@pytest.mark.parametrize("kind", ["grammar", "schema"])
def test_an_empty_constraint_is_pointed_out(read, kind):
    assert "marée haute.txt is empty" in read(FILES[kind][1], b"").stderr


def test_a_text_that_is_measured_keeps_its_bytes_and_says_so(read):
    result = read(["tokenize", "--ids", "--no-bos", "-f"], FORMS["both"]("a\n"))
    assert json.loads(result.stdout) == [0xEF, 0xBB, 0xBF, 97, 13, 10]
    assert "byte-order mark" in result.stderr and "CRLF" in result.stderr


def test_an_architecture_file_may_have_them(call, tmp_path):
    call("registry", "new", "mine", "--class", "MineForCausalLM", "--architectures", tmp_path)
    file = tmp_path / "mine.lua"
    file.write_bytes(FORMS["both"](file.read_text()))
    assert "MineForCausalLM" in call("registry", "--architectures", tmp_path).stdout


def test_keys_and_presets_may_have_them(myna, models, tmp_path):
    (tmp_path / "keys").write_bytes(FORMS["both"]("first\n\nsecond\n"))
    (tmp_path / "presets").write_bytes(FORMS["both"](f"[tide]\nmodel = {models / 'dense'}\n"))
    flags = ["--api-key-file", tmp_path / "keys", "--models-preset", tmp_path / "presets"]
    server = Server([myna, "serve", "-c", 256, *flags], tmp_path / "log")
    try:
        body = {"model": "tide", "content": "a"}
        keys = ["first", "second", "third"]
        answers = [server.send("/tokenize", body, {"X-Api-Key": key}).status for key in keys]
        assert answers == [200, 200, 401]
    finally:
        server.stop()
