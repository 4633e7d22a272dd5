"""The command line: its options, its output and its exit status."""

import io
import json
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from . import commands, simulate
from .errors import PinsError
from .files import write_atomically
from .render import render_markdown, render_text
from .report import Report
from .session import Session
from .verify import gate

_SIMULATION = ("lint", *simulate.STAGES)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    report = Report(arguments.command, list(arguments.stages))
    try:
        arguments.action(Session(arguments, report))
    except (PinsError, OSError) as error:
        report.error = str(error)
    except Exception as error:  # Python's own exit status, 1, would pass for a verdict.
        traceback.print_exc()
        report.error = f"internal error: {error!r}"
    if arguments.markdown:
        try:
            write_atomically(arguments.markdown, render_markdown(report).encode())
        except PinsError as error:
            report.error = "; ".join(filter(None, [report.error, str(error)]))

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(json.dumps(report.to_json(), indent=2) if arguments.json else render_text(report))
    if report.error:
        print(f"myna-pins: {report.error}", file=sys.stderr)
    return report.exit_code


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="myna-pins",
        description="Carries pinned patches on a moving upstream without losing one.",
        epilog="Exit status: 0 passed, 1 the set needs a person, 2 no verdict.",
    )
    # What the session reads from commands that do not offer these options.
    parser.set_defaults(pin=[], allow_drop=[], push_mirror=False, now=None, window=False)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        action: Callable[[Session], None],
        summary: str,
        options: Sequence[Callable[[ArgumentParser], None]],
        stages: Sequence[str] = (),
    ) -> None:
        name = action.__name__.replace("_", "-")
        command = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(action=action, stages=stages)
        for add_options in (*options, _common):
            add_options(command)

    merging = (_files, _bases, _merging)
    add(commands.lint, "validate the files of the set", [_files], ["lint"])
    add(commands.base, "choose the upstream tag to build on", [_bases, _window])
    add(
        commands.sim,
        "merge the pins and check the result",
        [*merging, _pins, _window, _nightly],
        _SIMULATION,
    )
    add(
        commands.contract,
        "check that each pin's changes survive",
        [*merging, _pins, _tree, _contract],
        _SIMULATION,
    )
    add(
        commands.checks,
        "look for damage that git does not see",
        [*merging, _pins, _tree],
        _SIMULATION,
    )
    add(
        commands.verify,
        "simulate, build, then probe each feature",
        [*merging, _nightly, _verify],
        [*_SIMULATION, *gate.STAGES],
    )
    add(
        commands.repin,
        "merge the base into a pin's branch",
        [*merging, _identity, _repin],
        _SIMULATION,
    )
    add(commands.drop, "remove a pin and its checks", [_files, _identity, _drop])
    add(commands.carry, "compare our copy of a pull request with it", [_bases, _carry])
    add(commands.merge_driver, "merge two edits of pr-set.json, for git", [_merge_driver])
    return parser


def _common(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--repo", type=Path, default=Path(), metavar="DIR", help="the git repository (default: .)")
    add("--config", type=Path, metavar="FILE", help="the settings (default: pins.toml in DIR)")
    add("--offline", action="store_true", help="use no network")
    add("--json", action="store_true", help="print the report as JSON")
    add("--markdown", type=Path, metavar="FILE", help="also write a summary for a pull request")


def _files(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--pin-file", type=Path, metavar="FILE", help="default: pr-set.json beside the settings")
    add("--feature-file", type=Path, metavar="FILE", help="default: feature-checks.json beside it")


def _bases(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--base", action="append", default=[], metavar="REV", help="build on this revision")
    add("--tag", action="append", default=[], help="build on this upstream tag, whatever its age")
    add("--now", type=datetime.fromisoformat, metavar="TIME", help="the present, in ISO 8601")
    add("--releases", type=Path, metavar="FILE", help="upstream's releases, as GitHub lists them")


def _window(command: ArgumentParser) -> None:
    command.add_argument("--window", action="store_true", help="add the tags about to qualify")


def _merging(command: ArgumentParser) -> None:
    summary = "go on without this pin, which upstream seems to have taken"
    command.add_argument("--allow-drop", action="append", default=[], metavar="PIN", help=summary)


def _pins(command: ArgumentParser) -> None:
    summary = "a commit to merge, in place of the pin file; repeat it in merge order"
    command.add_argument("--pin", action="append", default=[], metavar="REV", help=summary)


def _nightly(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--last-release", metavar="NAME", help="on failure try older tags, down to this one's base")
    add("--push-mirror", action="store_true", help="push refs/pins/* to the mirror before merging")


def _tree(command: ArgumentParser) -> None:
    command.add_argument("--tree", metavar="REV", help="check this commit, and merge nothing")


def _contract(command: ArgumentParser) -> None:
    command.add_argument("--print", action="store_true", help="only print the contracts")


def _verify(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--feature", action="append", default=[], metavar="NAME", help="probe only this feature")
    add("--gpu", action="store_true", help="show the GPUs, and run the probes that need one")
    add("--work-dir", type=Path, metavar="DIR", help="keep the builds and logs in this new folder")
    add("--skip-base", action="store_true", help="do not build the plain base or compare with it")


def _identity(command: ArgumentParser) -> None:
    command.add_argument("identity", metavar="PIN", help="such as acme#812, or the pinned commit")


def _repin(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--branch", help="the pin's branch, where neither the API nor the settings name it")
    add("--work-dir", type=_absolute, metavar="DIR", help="where a person resolves the merge")
    add("--push", action="store_true", help="push the new commit to the pin's branch")
    add("--write", action="store_true", help="update the pin, once the new commit is pushed")


def _drop(command: ArgumentParser) -> None:
    summary = "upstream took the work: keep its features, with no owner"
    command.add_argument("--keep-checks", action="store_true", help=summary)


def _carry(command: ArgumentParser) -> None:
    command.add_argument("copy", metavar="COPY", help="our copy")
    command.add_argument("head", metavar="HEAD", help="the head of the pull request")


def _merge_driver(command: ArgumentParser) -> None:
    for name in ("ancestor", "ours", "theirs"):
        command.add_argument(name, type=Path, metavar=name.upper())


def _absolute(name: str) -> Path:
    return Path(name).resolve()
