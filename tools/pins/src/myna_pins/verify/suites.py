"""Runs a test suite and lists the cases that passed."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ..settings import Suite
from .process import Checkout

_NOT_PASSED = ("failure", "error", "skipped")


@dataclass(frozen=True)
class SuiteRun:
    passed: Counter[str]
    failure: str | None


def run_suite(checkout: Checkout, suite: Suite) -> SuiteRun:
    """A failing suite still counts, since the base may have failing cases too."""
    if suite.junit:
        (checkout.folder / suite.junit).unlink(missing_ok=True)  # An old report must not count.
    execution = checkout.run(suite.run, suite.timeout)
    failure = execution.failure and execution.explain(execution.failure)
    if not execution.ran_to_its_end:
        return SuiteRun(Counter(), failure)
    if suite.passed:
        matches = re.finditer(suite.passed, execution.output, re.MULTILINE)
        return SuiteRun(Counter(match["case"] or "" for match in matches), failure)
    try:
        return SuiteRun(_read_junit(checkout.folder / str(suite.junit)), failure)
    except (OSError, ElementTree.ParseError) as error:
        return SuiteRun(Counter(), execution.explain(f"cannot read {suite.junit}: {error}"))


def _read_junit(path: Path) -> Counter[str]:
    return Counter(
        ".".join(dict.fromkeys(filter(None, [case.get("classname"), case.get("name")])))
        for case in ElementTree.parse(path).iter("testcase")
        if case.get("status") not in ("notrun", "disabled", "fail")
        and not any(child.tag in _NOT_PASSED for child in case)
    )
