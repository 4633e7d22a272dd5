"""Writes a report for people: as plain text, and as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from .report import Exit, Outcome, PinResult, Proposal, Report, Resolution, Run, Status

_VERDICTS = {
    Exit.PASSED: "passed",
    Exit.NEEDS_A_PERSON: "failed: the set needs a person",
    Exit.NO_VERDICT: "no verdict",
}
_LISTED_LINES = 10


def render_text(report: Report) -> str:
    lines: list[str] = []
    for run in (report.run, *report.other_runs):
        lines += _heading(run)
        width = max((len(pin.identity) for pin in run.pins), default=0)
        for pin in run.pins:
            lines.append(f"{pin.identity:{width}}  {pin.commit[:12]}  {_outcome(pin)}")
            lines += _indent(_details(pin))
        lines += _summary(run)
    lines += _remainder(report)
    if report.command not in ("base", "merge-driver") or report.exit_code != Exit.PASSED:
        lines.append(_VERDICTS[report.exit_code])
    return _printable(lines)


def render_markdown(report: Report) -> str:
    """Text from repositories stands only in code spans and blocks, where it has no effect."""
    blocks = [f"## myna-pins {report.command}: {_VERDICTS[report.exit_code]}"]
    for run in (report.run, *report.other_runs):
        blocks += [f"### {_code(line)}" for line in _heading(run)]
        if run.pins:
            rows = [
                f"| {_cell(pin.identity)} | {_cell(pin.commit[:12])} | {_outcome(pin)} "
                f"| {', '.join(map(_cell, pin.files))} |"
                for pin in run.pins
            ]
            blocks.append(
                "\n".join(["| pin | commit | outcome | files |", "|---|---|---|---|", *rows])
            )
        for pin in run.pins:
            if details := [*_details(pin), *_regions(pin.resolutions)]:
                blocks += [_code(pin.identity), _fence(details)]
        blocks.append(_fence(_summary(run)))
    blocks.append(_fence([*_remainder(report), *filter(None, [report.error])]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _heading(run: Run) -> Iterator[str]:
    if base := run.base:
        date = f" ({base.date_source} {base.date})" if base.date else ""
        yield f"base {base.tag + ' ' if base.tag else ''}{base.commit}{date}"


def _outcome(pin: PinResult) -> str:
    notes = filter(None, [pin.evidence, "provisional" if pin.provisional else None])
    return " ".join([pin.outcome or f"state {pin.state}", *(f"({note})" for note in notes)])


def _details(pin: PinResult) -> Iterator[str]:
    yield from pin.reasons
    if resolved := sorted({resolution.path for resolution in pin.resolutions}):
        yield f"resolved as additive: {', '.join(resolved)}"
    if pin.resolvable:
        yield f"resolvable: {', '.join(pin.resolvable)}"
    for cause in pin.causes:
        culprit = f"pin {cause.pin}" if cause.pin else f"upstream commit {cause.commit[:12]}"
        yield f"conflicts with {culprit} ({cause.subject}) in {', '.join(cause.files)}"
    if pin.outcome == Outcome.UPSTREAM:
        yield from _some_lines("the base lacks", pin.lacking)


def _summary(run: Run) -> Iterator[str]:
    for finding in run.findings:
        if finding.pin is None:
            yield f"error: {finding.path}:{finding.line}: {finding.message}"
    if run.files_scanned is not None:
        yield f"files scanned: {run.files_scanned}"
    if run.release and run.exit_code == Exit.PASSED:
        yield f"release {run.release}: commit {run.commit}, tree {run.tree}"
    elif run.set_id:
        yield f"set id {run.set_id}"
    yield from (f"notice: {notice}" for notice in run.notices)
    yield from (f"error: {problem}" for problem in run.problems)


def _remainder(report: Report) -> Iterator[str]:
    for run in report.rejected_runs:
        culprits = [f"{pin.identity} at {pin.failed_stage}" for pin in run.pins if pin.failed_stage]
        yield f"rejected {run.base and run.base.name}: {', '.join(culprits) or 'checks'}"
    yield from _contracts(report)
    yield from _matrix(report)
    if report.proposal:
        yield from _proposal(report.proposal)
    yield from (f"{state:10}  {path}" for path, state in report.carried.items())
    yield from (f"notice: {notice}" for notice in report.notices)
    yield from (f"error: {problem}" for problem in report.problems)
    if report.stages_not_run:
        yield f"not run: {', '.join(report.stages_not_run)}"


def _contracts(report: Report) -> Iterator[str]:
    for identity, files in report.contracts.items():
        yield identity
        for file in files:
            sizes = f"+{len(file['added'])} -{len(file['removed'])} tracked lines"
            yield from _indent(
                [", ".join([f"{file['path']}: {file['status']}", sizes, *file["symbols"]])]
            )


def _matrix(report: Report) -> Iterator[str]:
    for feature in report.features:
        yield f"feature {feature.name} ({feature.owner or 'no pin'}): {feature.status}"
        yield from _indent(f"{c.kind} {c.status}: {c.detail}" for c in feature.checks)
    if report.features:
        demonstrated = sum(feature.status == Status.PASSED for feature in report.features)
        checks = Counter(check.status for feature in report.features for check in feature.checks)
        tally = ", ".join(f"{checks[status]} {status}" for status in Status)
        yield f"{demonstrated} of {len(report.features)} features demonstrated; checks: {tally}"
    yield from (f"unchecked {pin}: {reason}" for pin, reason in report.unchecked.items())
    for suite in report.suites:
        passes = f"{suite.passed} passed, {suite.passed_on_base} on the base"
        yield f"suite {suite.name}: {passes}, {len(suite.lost)} lost"


def _proposal(proposal: Proposal) -> Iterator[str]:
    if proposal.new_commit is None:
        yield from (f"refused {path}: {reason}" for path, reason in proposal.refused.items())
        return
    yield f"proposal for {proposal.pin}: {proposal.old_commit} -> {proposal.new_commit}"
    yield from _indent(f"resolved by a person: {path}" for path in proposal.refused)
    yield from _indent(_regions(proposal.resolutions))
    yield from _indent(_some_lines("the contract gains", proposal.lines_gained))
    yield from _indent(_some_lines("the contract loses", proposal.lines_lost))
    yield f"    pushed: {'yes' if proposal.pushed else 'no'}"
    yield f"    pin updated: {'yes' if proposal.written else 'no'}"


def _regions(resolutions: Iterable[Resolution]) -> Iterator[str]:
    for resolution in resolutions:
        yield f"{resolution.path}:{resolution.line} (rule {resolution.rule})"
        for name, side in (("incoming", resolution.incoming), ("current", resolution.current)):
            yield from (f"  {name:8} | {line}" for line in side.splitlines())


def _some_lines(title: str, by_path: dict[str, list[str]]) -> Iterator[str]:
    lines = [f"{title} {path}: {line}" for path, lines in by_path.items() for line in lines]
    yield from lines[:_LISTED_LINES]
    if rest := lines[_LISTED_LINES:]:
        yield f"{title} {len(rest)} more, which --json lists"


def _indent(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def _printable(lines: Iterable[str], line_break: str = "\n      | ") -> str:
    """A file name or a log cannot pose as a line of the report, or steer the terminal."""
    return "\n".join(
        "".join(
            line_break if c == "\n" else c if c.isprintable() or c == "\t" else ascii(c)[1:-1]
            for c in line
        )
        for line in lines
    )


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, padding = _backticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{padding}{_printable([text], line_break=' ')}{padding}{ticks}"


def _cell(text: str) -> str:
    return _code(text).replace("|", "\\|")


def _fence(lines: Iterable[str]) -> str:
    text = _printable(lines)
    ticks = _backticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}" if text else ""
