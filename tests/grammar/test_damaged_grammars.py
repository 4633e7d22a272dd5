"""Seeded damage to valid grammars: each result is an error or a grammar that can be followed."""

import json
import os
import random

SEED = int(os.environ.get("MYNA_SEED", 1))
GBNF = r'root ::= "a\n" b* <open> !<[258]>{1,3} b ::= [^\n"a-é] | ("(" b ")")+ .? # why'
REGEX = r"^a{2,5}|[^x-z\d]+(?=b)$|(?i:é\u00e9)(?!a)(?<n>x|\x41*?)\u{1F600}"
SCHEMA = {
    "$id": "urn:a",
    "$defs": {"n": {"$anchor": "n", "minimum": 1.5, "multipleOf": 2, "enum": [4, [], {"a": 1}]}},
    "properties": {"a": {"$ref": "#/$defs/n"}, "b": {"prefixItems": [{"$ref": "#"}, True]}},
    "required": ["a"],
    "dependencies": {"a": ["b"]},
    "oneOf": [{"type": ["object"], "maxProperties": 3}, {"contains": {"$dynamicRef": "#n"}}],
    "patternProperties": {"^c": {"format": "date", "uniqueItems": True}},
    "unevaluatedProperties": {"if": {"maximum": 2}, "then": {"pattern": "a"}},
}
ODD_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    1e308,
    1e-308,
    2**64 - 1,
    "",
    "#",
    "#/required",
    "%",
    [],
    {},
]


def damaged_text(rng, text):
    for _ in range(rng.randint(1, 3)):
        at, source = rng.randrange(len(text)), rng.randrange(len(text))
        text = (
            text[:at] + text[source : source + rng.randint(0, 4)] + text[at + rng.randint(0, 2) :]
        )
    return text


def damaged_value(rng, value):
    if rng.random() < 0.04:
        return rng.choice([*ODD_VALUES, [value], {"not": value}])
    if isinstance(value, dict):
        return {key: damaged_value(rng, item) for key, item in value.items()}
    return [damaged_value(rng, item) for item in value] if isinstance(value, list) else value


def test_damage_gives_an_error_with_a_place_or_a_grammar(try_grammars):
    rng = random.Random(SEED)
    jobs = [{"gbnf": damaged_text(rng, GBNF), "samples": 0} for _ in range(500)]
    jobs += [{"regex": damaged_text(rng, REGEX), "samples": 1} for _ in range(500)]
    jobs += [{"schema": damaged_value(rng, SCHEMA), "samples": 1} for _ in range(400)]
    results = try_grammars(jobs)
    for job, result in zip(jobs, results, strict=True):
        if "error" in result:
            assert result["error"].startswith(("grammar", "regex", "schema #")), (job, result)
        elif "schema" in job:
            for text in result["outputs"]:
                json.loads(text)
    assert 200 < sum("error" in result for result in results) < len(jobs) - 200
