"""Runs a feature's checks. Exit status 0 proves nothing: a pass needs cases that ran."""

import json
import re
from collections.abc import Callable, Iterator, Mapping

from ..features import Check, Feature
from ..report import CheckResult, FeatureResult, Status
from ..settings import PLACEHOLDER, Probe
from .process import Checkout, Execution


def run_feature(
    checkout: Checkout, name: str, feature: Feature, probes: Mapping[str, Probe]
) -> FeatureResult:
    checks = [run_check(checkout, check, probes) for check in feature.checks]
    statuses = {check.status for check in checks}
    status = next(s for s in (Status.FAILED, Status.PASSED, Status.DEFERRED) if s in statuses)
    return FeatureResult(name, feature.owner, status, checks)


def run_check(checkout: Checkout, check: Check, probes: Mapping[str, Probe]) -> CheckResult:
    kind = check["kind"]
    probe = probes.get(kind)
    if probe is None:
        return CheckResult(kind, Status.FAILED, 0, "the settings define no probe of this kind")
    fields = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in check.items()
        if value is not None
    }
    try:
        command = list(_arguments(probe, fields))
        evidence = re.compile(_fill(probe.evidence, fields, re.escape), re.MULTILINE)
    except KeyError as error:
        return CheckResult(kind, Status.FAILED, 0, f"the check lacks the field {error}")

    lacking = [path for path in probe.needs_files if not (checkout.folder / path).exists()]
    if probe.needs_gpu and not checkout.has_gpu:
        lacking.append("a GPU (--gpu)")
    if lacking:
        return CheckResult(kind, Status.DEFERRED, 0, f"needs {' and '.join(lacking)}")

    for _ in range(probe.tries):
        execution = checkout.run(command, probe.timeout)
        if is_finished := re.search(probe.finished, execution.output, re.MULTILINE):
            break
    if execution.failure or not is_finished:
        problem = execution.failure or f"the output ended before {probe.finished}"
        return CheckResult(kind, Status.FAILED, 0, execution.explain(problem))
    return _weigh(kind, evidence, execution)


def _weigh(kind: str, evidence: re.Pattern[str], execution: Execution) -> CheckResult:
    passed = total = 0
    for match in evidence.finditer(execution.output):
        numbers = {k: int(v) if v and v.isdecimal() else 0 for k, v in match.groupdict().items()}
        passed += numbers.get("passed", 1)
        total += numbers.get("total", numbers.get("passed", 1))
    if passed > 0 and passed == total:
        return CheckResult(kind, Status.PASSED, passed, f"{passed} of {total} cases passed")
    problem = f"{passed} of {total} cases passed" if total else "no case ran"
    return CheckResult(kind, Status.FAILED, total, execution.explain(problem))


def _arguments(probe: Probe, fields: Mapping[str, str]) -> Iterator[str]:
    """A nested list is optional: it is left out unless the check has all of its fields."""
    for part in probe.run:
        if isinstance(part, str):
            yield _fill(part, fields)
        elif all(name in fields for word in part for name in PLACEHOLDER.findall(word)):
            yield from (_fill(word, fields) for word in part)


def _fill(template: str, fields: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    return PLACEHOLDER.sub(lambda match: quote(fields[match[1]]), template)
