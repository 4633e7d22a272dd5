"""Seeded random schemas, held to the jsonschema library."""

import datetime
import ipaddress
import json
import os
import random
import re
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

SEED = int(os.environ.get("MYNA_SEED", 1))
NAMES = ["a", "b", "ab", 'q"', "é"]
SCALARS = [None, True, False, 0, 1, -2, 2.5, 10, "", "a", "ab", "b\n", "é"]
CONSTANTS = [*SCALARS, [], [1, "a"], {}, {"a": 1}]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = ["a", "^a", "b\\Z", "^[ab]{2}", "^(?!a)", "[0-9]", '"']


def random_schema(rng, depth):
    def inner():
        return random_schema(rng, depth - 1)

    def several():
        return [inner() for _ in range(rng.randint(1, 3))]

    def names():
        return rng.sample(NAMES, rng.randint(0, 2))

    def count():
        return rng.randint(0, 3)

    def bound():
        return rng.choice([-10, -2.5, 0, 0.25, 1, 10, 100])

    leaves = {
        "type": lambda: rng.choice([rng.choice(TYPES), rng.sample(TYPES, 2)]),
        "const": lambda: rng.choice(CONSTANTS),
        "enum": lambda: rng.sample(CONSTANTS, 4),
        "pattern": lambda: rng.choice(PATTERNS),
        "multipleOf": lambda: rng.choice([2, 3, 0.5, 10]),
        "required": names,
        "dependentRequired": lambda: {rng.choice(NAMES): names()},
        "uniqueItems": lambda: True,
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound),
        **{f"{end}{what}": count for end in ("min", "max") for what in ("Length", "Items")},
        **dict.fromkeys(["minProperties", "maxProperties", "minContains", "maxContains"], count),
    }
    branches = {
        **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], several),
        **dict.fromkeys(["not", "if", "then", "else", "items", "contains", "propertyNames"], inner),
        **dict.fromkeys(["additionalProperties", "unevaluatedProperties"], inner),
        "unevaluatedItems": inner,
        "properties": lambda: {name: inner() for name in names()},
        "patternProperties": lambda: {rng.choice(PATTERNS): inner()},
        "dependentSchemas": lambda: {rng.choice(NAMES): inner()},
    }
    if rng.random() < 0.08:
        return rng.random() < 0.5
    schema = {name: leaves[name]() for name in rng.sample(list(leaves), rng.randint(0, 2))}
    if rng.random() < 0.4:
        schema["type"] = rng.choice(TYPES[2:] + ["array", "object"])
    if depth > 0:
        schema |= {name: branches[name]() for name in rng.sample(list(branches), rng.randint(1, 3))}
    return schema


def exact(text):
    """The value, or None where the library's floats would round it."""
    numbers = re.findall(r"[-0-9.eE+]+", re.sub(r'"(\\.|[^"\\])*"', "", text))
    return None if any(len(number) > 15 for number in numbers) else [json.loads(text)]


@pytest.mark.parametrize("is_open", [False, True])
def test_output_validates_and_scalars_are_judged_alike(try_grammars, is_open):
    rng = random.Random(2 * SEED + is_open)
    schemas = [random_schema(rng, rng.randint(1, 3)) for _ in range(400)]
    texts = [json.dumps(value, ensure_ascii=False) for value in SCALARS]
    jobs = [{"schema": s, "open": is_open, "samples": 12, "texts": texts} for s in schemas]
    outputs = 0
    for schema, result in zip(schemas, try_grammars(jobs), strict=True):
        validator = Draft202012Validator(schema)
        valid = [validator.is_valid(value) for value in SCALARS]
        if "error" in result:
            assert "no value satisfies" in result["error"] and not any(valid), (schema, result)
        elif not result["unenforced"]:
            assert result["accepted"] == valid, json.dumps(schema)
            for value in filter(None, map(exact, result["outputs"])):
                assert validator.is_valid(value[0]), json.dumps([schema, value[0]])
                outputs += 1
    assert outputs > 2500


def test_numbers_are_compared_exactly(try_grammars):
    rng = random.Random(SEED)

    def number():
        return Decimal(rng.randint(-1200, 1200)).scaleb(rng.choice([-3, -2, -1, 0, 0, 1]))

    jobs, expected = [], []
    for _ in range(150):
        low, high = sorted([number(), number()])
        step = Decimal(rng.choice(["0.001", "0.02", "0.25", "1.5", "7", "20", "300"]))
        near = [edge + Decimal(nudge) for edge in (low, high) for nudge in ("0", ".001", "-.001")]
        values = near + [number() for _ in range(20)] + [step * rng.randint(-9, 9) for _ in "abcde"]
        texts = [f"{value + 0:f}" for value in values]
        for schema, holds in [
            ({"minimum": low, "exclusiveMaximum": high}, [low <= v < high for v in values]),
            ({"exclusiveMinimum": low, "maximum": high}, [low < v <= high for v in values]),
            ({"multipleOf": step, "maximum": high}, [v % step == 0 and v <= high for v in values]),
        ]:
            jobs.append({"schema": {k: float(v) for k, v in schema.items()}, "texts": texts})
            expected.append(holds)
    for job, result, holds in zip(jobs, try_grammars(jobs), expected, strict=True):
        assert result["accepted"] == holds, job


@pytest.mark.parametrize(
    ("name", "parse", "good", "bad"),
    [
        ("date", datetime.date.fromisoformat, "2000-02-29", "2100-02-29"),
        ("time", datetime.time.fromisoformat, "23:59:01.5+02:00", "24:00:00Z"),
        ("date-time", datetime.datetime.fromisoformat, "2024-02-29T00:00:00Z", "2024-02-29"),
        ("uuid", uuid.UUID, str(uuid.UUID(int=7)), "7"),
        ("ipv4", ipaddress.IPv4Address, "192.0.2.255", "192.0.2.256"),
        ("ipv6", ipaddress.IPv6Address, "2001:db8::1", "1::2::3"),
        ("duration", re.compile(r"P\w+").fullmatch, "P1DT2H", "PT"),
        ("email", re.compile(r"[^@ ]+@[^@ ]+").fullmatch, "a.b+c@example.org", "a..b@example.org"),
        ("hostname", lambda text: text.encode("idna"), "a-b.example.org", "-a.example.org"),
        ("uri", re.compile(r"[^:/]+:\S*").fullmatch, "https://example.org:80/a?b=%20#c", "/a"),
    ],
)
def test_format(try_grammars, name, parse, good, bad):
    schema = {"type": "string", "format": name}
    (result,) = try_grammars(
        [{"schema": schema, "samples": 40, "texts": [f'"{good}"', f'"{bad}"']}]
    )
    assert result["accepted"] == [True, False]
    assert len(result["outputs"]) > 10
    assert all(parse(json.loads(text)) is not None for text in result["outputs"])


def test_published_suite(myna, shared):
    script = Path(__file__).parents[2] / "bench" / "schema_suite.py"
    command = [sys.executable, script, shared / "data/json-schema"]
    command += ["--tool", myna.parent / "try_grammars"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "invalid, not reported" not in report
    assert int(re.search(r"^passed: (\d+)", report, re.MULTILINE)[1]) >= 1000
