"""Varied texts, and a way to tokenize them with the built program."""

import json
import random
import subprocess

import pytest

WORDS = r"""
the quick brown fox jumps over lazy dog The THE camelCase it's I'LL we've don't
naïve Straße İstanbul ǅ ΟΔΟΣ привет 你好，世界 こんにちは ｶﾞｷﾞ 한국어 مرحبا שָׁלוֹם नमस्ते สวัสดี
0 12 345 67890 3.14 ٣٤ ² ½ Ⅷ ① ﬁ ＡＢ ™ ㍿ … — “ ” « ! ?! ... , . ## __ $ + <= ( ) \ / ▁
"""
FRAGMENTS = [
    *WORDS.split(),
    *["e\u0301", "a\u0323\u0307", "o\u0307\u0323", "\u1112\u1161\u11ab", "\u0301", "\u212b"],
    *["😀", "👩\u200d🚀", "🇩🇪", "❤\ufe0f", "𝒳", "𠮷", "\ue000", "\ufffd", "\ufeff"],
    *[" "] * 25,
    *["  ", "    ", "\t", "\n", "\n\n", "\r\n", " \n ", "\u00a0", "\u3000", "\u2028", "\u180e"],
    *["\x85", "\x00", "\x01", "\x1c", "\x7f", "\u200b", "\u00ad", "x" * 120],
]


@pytest.fixture(scope="session")
def varied_texts():
    """Seeded texts that mix scripts, spaces, marks and the given names of tokens."""

    def make(names=(), count=2, length=1000):
        generator = random.Random(7)
        pool = FRAGMENTS + list(names) * 2
        texts = ["".join(generator.choices(pool, k=length)) for _ in range(count)]
        edges = [f"{name} the {name}the" for name in names[:1]]
        return ["", " the fox ", *edges, *texts]

    return make


@pytest.fixture(scope="session")
def assert_same_ids(myna, tmp_path_factory):
    file = tmp_path_factory.mktemp("tokenize") / "text"

    def check(model, texts, reference):
        for text in texts:
            file.write_bytes(text.encode())
            command = [myna, "tokenize", "-m", model, "-f", file, "--ids", "--no-escape"]
            result = subprocess.run(command, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            assert json.loads(result.stdout) == reference(text), repr(text[:200])

    return check
