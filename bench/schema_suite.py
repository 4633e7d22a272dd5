"""The pass rate of structured output on the JSON Schema Test Suite.

A valid instance passes if the grammar accepts it in some order of its members, and an invalid one
if it accepts it in none. Objects are open, as they are to a validator.
"""

import argparse
import itertools
import json
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

MOST_ORDERS = 720


def spellings(value: Any) -> list[str]:
    """Each order of the members, with numbers as plain decimals."""
    if isinstance(value, float):
        return [str(int(value)) if value.is_integer() else f"{Decimal(repr(value)):f}"]
    texts: Iterator[str]
    if isinstance(value, list):
        texts = (f"[{','.join(items)}]" for items in itertools.product(*map(spellings, value)))
    elif isinstance(value, dict):
        members = [[f"{spellings(k)[0]}:{text}" for text in spellings(v)] for k, v in value.items()]
        texts = (
            f"{{{','.join(order)}}}"
            for chosen in itertools.product(*members)
            for order in itertools.permutations(chosen)
        )
    else:
        return [json.dumps(value, ensure_ascii=False)]
    return list(itertools.islice(texts, MOST_ORDERS))


def judge(result: dict[str, Any], is_valid: bool, is_accepted: bool) -> str:
    if "error" in result and "no value satisfies" not in result["error"]:
        return "schema refused"
    if is_valid == is_accepted:
        return "passed"
    if is_valid:
        return "valid, but never written"
    return "invalid, keyword reported" if result["unenforced"] else "invalid, not reported"


def run_suite(tool: Path, suite: Path) -> Iterator[tuple[str, str, str]]:
    """Gives the file, the description and the outcome of each case."""
    groups = [
        (file.stem, group, [spellings(case["data"]) for case in group["tests"]])
        for file in sorted(suite.glob("*.json"))
        for group in json.loads(file.read_text())
    ]
    jobs = [
        {"schema": group["schema"], "open": True, "texts": list(itertools.chain(*texts))}
        for _, group, texts in groups
    ]
    output = subprocess.run([tool], input=json.dumps(jobs).encode(), stdout=subprocess.PIPE)
    output.check_returncode()
    for (name, group, texts), result in zip(groups, json.loads(output.stdout), strict=True):
        accepted = iter(result.get("accepted", []))
        for case, own in zip(group["tests"], texts, strict=True):
            verdicts = list(itertools.islice(accepted, len(own)))
            description = f"{group['description']}: {case['description']}"
            yield name, description, judge(result, case["valid"], any(verdicts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the suite's folder tests/draft2020-12")
    parser.add_argument("--tool", type=Path, default=Path("build/try_grammars"))
    parser.add_argument("--cases", action="store_true", help="list each case that does not pass")
    arguments = parser.parse_args()

    files: dict[str, Counter[str]] = defaultdict(Counter)
    for name, description, outcome in run_suite(arguments.tool, arguments.suite):
        files[outcome][name] += 1
        if arguments.cases and outcome != "passed":
            print(f"{name}: {description}: {outcome}")
    total = sum(counts.total() for counts in files.values())
    for outcome, counts in sorted(files.items(), key=lambda item: -item[1].total()):
        where = ", ".join(f"{name} {count}" for name, count in counts.most_common())
        share = f"{counts.total()} of {total} ({counts.total() / total:.1%})"
        print(f"{outcome}: {share}" + ("" if outcome == "passed" else f" in {where}"))


if __name__ == "__main__":
    main()
