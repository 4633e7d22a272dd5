"""The flags and the output that `myna tokenize` shares with llama-tokenize."""

import subprocess

import pytest
from tokenizers import Tokenizer, decoders, models, processors


@pytest.fixture
def tokenize(myna, tmp_path):
    tokenizer = Tokenizer(models.BPE({name: id for id, name in enumerate("an\n\\<s>")}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens(["<s>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 7)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    def run(*flags, text=""):
        command = [myna, "tokenize", "-m", tmp_path, *flags]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("flags", "output"),
    [
        (["-p", "a"], "     7 -> '<s>'\n     0 -> 'a'\n"),
        (["-p", r"a\n<s>", "--ids", "--log-disable"], "[7, 0, 2, 7]\n"),
        (["-p", r"\n", "--ids", "--no-escape", "--no-bos"], "[3, 1]\n"),
        (["-p", "<s>", "--ids", "--no-parse-special"], "[7, 4, 5, 6]\n"),
        (["--stdin", "--ids", "--show-count"], "[7, 1, 2]\nTotal number of tokens: 3\n"),
    ],
)
def test_flags(tokenize, flags, output):
    assert tokenize(*flags, text="n\n").stdout == output


@pytest.mark.parametrize("flags", [[], ["-p", "a", "--stdin"]])
def test_needs_one_source_of_text(tokenize, flags):
    result = tokenize(*flags)
    assert result.returncode != 0 and "one of -p, -f and --stdin" in result.stderr
