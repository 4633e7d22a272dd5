"""Seeded random regular expressions, held to Python's."""

import itertools
import json
import os
import random
import re

SEED = int(os.environ.get("MYNA_SEED", 1))
ATOMS = ["a", "b", "é", ".", "[ab]", "[^a]", r"\d", r"\W", "(?i:A)", '"', "[a-b\\d]"]
REPEATS = ["*", "+", "?", "{2}", "{0,2}", "{2,}", "+?"]
TEXTS = ["".join(letters) for n in range(4) for letters in itertools.product('abé1"', repeat=n)]


def random_regex(rng, depth, asserts=True):
    roll = rng.random()
    if depth == 0:
        return rng.choice(["^", r"\Z"]) if asserts and roll < 0.2 else rng.choice(ATOMS)
    parts = [random_regex(rng, rng.randrange(depth), asserts) for _ in range(rng.randint(2, 3))]
    if roll < 0.35:
        return "".join(parts)
    if roll < 0.6:
        return f"({'|'.join(parts)})" + rng.choice(["", "?"])
    if roll < 0.75 and asserts:
        return f"(?{rng.choice('=!')}{parts[0]}){parts[1]}"
    return f"(?:{random_regex(rng, depth - 1, False)}){rng.choice(REPEATS)}"


def random_regexes():
    rng = random.Random(SEED)
    return [re.compile(random_regex(rng, 4), re.ASCII) for _ in range(400)]


def test_whole_matches(try_grammars):
    regexes = random_regexes()
    results = try_grammars([{"regex": r.pattern, "texts": TEXTS, "samples": 3} for r in regexes])
    for regex, result in zip(regexes, results, strict=True):
        expected = [regex.fullmatch(text) is not None for text in TEXTS]
        if "error" in result:
            assert "no text matches" in result["error"] and not any(expected), regex
        else:
            assert result["accepted"] == expected, regex
            # Python's dot matches more line breaks, and long texts make it backtrack.
            outputs = re.compile("[^\r\u2028\u2029]{0,20}").fullmatch
            assert all(map(regex.fullmatch, filter(outputs, result["outputs"]))), regex


def test_searches_in_json_strings(try_grammars):
    regexes = random_regexes()
    texts = [json.dumps(text, ensure_ascii=False) for text in TEXTS]
    results = try_grammars([{"schema": {"pattern": r.pattern}, "texts": texts} for r in regexes])
    for regex, result in zip(regexes, results, strict=True):
        assert result["accepted"] == [regex.search(text) is not None for text in TEXTS], regex
