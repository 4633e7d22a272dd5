"""One function for each command. Each fills in the session's report."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import simulate as simulation
from .assembly import Workshop
from .carry import compare_copy
from .edits import drop_pin
from .errors import PinsError
from .features import Feature, Features
from .pinfile import Pin, set_id
from .pinfile_merge import Collision, merge_pin_files
from .pinset import load_pin_set
from .repin import Blocked, Repin, RepinOptions
from .report import Base, Exit, PinResult, Run
from .session import Session
from .verify.gate import Gate


def lint(session: Session) -> None:
    pins = session.lint().pins
    results = [PinResult(pin.identity, pin.commit, pin.state) for pin in pins]
    session.report.run = Run(set_id=set_id(pins), pins=results)
    if session.files.features is None:
        session.report.notices.append("there is no feature-checks.json, so no pin has a check")


def base(session: Session) -> None:
    session.report.run, *session.report.other_runs = [Run(base) for base in session.bases()]


def sim(session: Session) -> None:
    pin_set = session.lint()
    if pin_set.problems:
        return
    first, *others = session.bases()
    with session.workshop(pin_set.pins) as workshop:
        _simulate_with_fallback(session, workshop, first, pin_set.pins)
        for other in others:
            session.report.other_runs.append(simulation.simulate(workshop, other, pin_set.pins))


def contract(session: Session) -> None:
    if not session.arguments.print:
        _run_one_stage(session, "contract")
        return
    pin_set = session.lint()
    if pin_set.problems:
        return
    session.report.run.base = base = session.one_base()
    pins = [pin for pin in pin_set.pins if not pin.is_skipped]
    with session.workshop(pins) as workshop:
        for pin in pins:
            if pin.commit in workshop.missing:
                raise PinsError(f"{pin.identity}: {workshop.missing[pin.commit]}")
            files = workshop.contracts.derive(pin.commit, base.commit).files.values()
            session.report.contracts[pin.identity] = [file.to_json() for file in files]


def checks(session: Session) -> None:
    arguments, run = session.arguments, session.report.run
    if arguments.tree is None:
        _run_one_stage(session, "checks")
        return
    run.base = session.one_base() if arguments.base or arguments.tag else None
    run.commit = session.repository.require_commit(arguments.tree)
    with session.workshop([]) as workshop:
        run.tree = workshop.store.tree_of(run.commit)
        simulation.check_tree(workshop, run, run.base.commit if run.base else None, run.commit)
    session.report.ran("checks")


def verify(session: Session) -> None:
    arguments, settings, report = session.arguments, session.settings, session.report
    pin_set = session.lint()
    if settings.build is None:
        raise PinsError("verify needs a [build] table in the settings")
    if pin_set.features is None and pin_set.pins:
        raise PinsError("verify needs a feature-checks.json that accounts for every pin")
    features = pin_set.features or Features()
    report.unchecked = features.unchecked
    if pin_set.problems:
        return
    selected = _select(features, arguments.feature)
    if arguments.work_dir and arguments.work_dir.exists() and any(arguments.work_dir.iterdir()):
        raise PinsError(f"{arguments.work_dir} is not empty; name a new folder")

    first = session.one_base()
    with session.workshop(pin_set.pins) as workshop, tempfile.TemporaryDirectory() as scratch:
        run = _simulate_with_fallback(session, workshop, first, pin_set.pins)
        if run.exit_code == Exit.PASSED and run.commit and run.base:
            folder = arguments.work_dir or Path(scratch)
            gate = Gate(
                workshop.store, settings, settings.build, selected, folder, arguments.gpu, report
            )
            gate.run(run.commit, None if arguments.skip_base else run.base.commit)


def repin(session: Session) -> None:
    arguments = session.arguments
    pin_set = session.lint()
    if pin_set.problems:
        return
    pin = _find_pin(pin_set.pins, arguments.identity)
    pin = replace(pin, branch=pin.branch or arguments.branch)
    session.report.run.base = base = session.one_base()
    options = RepinOptions(arguments.work_dir, arguments.push, arguments.write)
    with session.workshop(pin_set.pins) as workshop:
        try:
            Repin(workshop, base, pin, session.report).run(pin_set.pins, session.files, options)
        except Blocked as reason:
            session.report.problems.append(f"{pin.identity} is not repinned: {reason}")


def drop(session: Session) -> None:
    pin_set = load_pin_set(session.files, session.settings, host=None)
    if pin_set.malformed:
        raise PinsError("mend the files first: " + "; ".join(pin_set.malformed))
    pin = _find_pin(pin_set.pins, session.arguments.identity)
    owned = drop_pin(session.files, pin, session.arguments.keep_checks)
    fate = "stays, with no owner" if session.arguments.keep_checks else "was removed"
    session.report.notices.append(f"{pin.identity} ({pin.commit}) was removed")
    session.report.notices += [f"feature {name} {fate}" for name in owned]


def carry(session: Session) -> None:
    arguments, report = session.arguments, session.report
    report.run.base = base = session.one_base()
    copy, head = map(session.repository.require_commit, (arguments.copy, arguments.head))
    with session.workshop([]) as workshop:
        report.carried = compare_copy(workshop.store, base.commit, copy, head)
    if {"diverged", "omitted"}.isdisjoint(report.carried.values()):
        report.notices.append("the copy has nothing of its own: rebuild it from the pull request")


def merge_driver(session: Session) -> None:
    arguments = session.arguments
    try:
        merge_pin_files(arguments.ancestor, arguments.ours, arguments.theirs)
    except Collision as collision:
        session.report.problems.append(str(collision))


def _simulate_with_fallback(
    session: Session, workshop: Workshop, first: Base, pins: Sequence[Pin]
) -> Run:
    """Settles on the newest base that passes; if none does, the failure on the newest stands."""
    report = session.report
    report.run = simulation.simulate(workshop, first, pins)
    report.ran(*simulation.STAGES)
    for older in session.fallbacks() if report.run.exit_code == Exit.NEEDS_A_PERSON else ():
        run = simulation.simulate(workshop, older, pins)
        if run.exit_code == Exit.PASSED:
            report.rejected_runs.insert(0, report.run)
            report.run = run
            break
        report.rejected_runs.append(run)
    return report.run


def _run_one_stage(session: Session, stage: str) -> None:
    pin_set, tree = session.lint(), session.arguments.tree
    if pin_set.problems:
        return
    base = session.one_base()
    given = session.repository.require_commit(tree) if tree else None
    with session.workshop(pin_set.pins) as workshop:
        session.report.run = simulation.simulate(workshop, base, pin_set.pins, [stage], given)
    session.report.ran(*([stage] if given else ["merge", stage]))


def _select(features: Features, names: Sequence[str]) -> dict[str, Feature]:
    if unknown := [name for name in names if name not in features.features]:
        known = ", ".join(features.features) or "none"
        raise PinsError(f"there is no feature {unknown[0]}; the features are: {known}")
    return {name: features.features[name] for name in names or features.features}


def _find_pin(pins: Sequence[Pin], name: str) -> Pin:
    for pin in pins:
        if name in (pin.identity, pin.commit):
            return pin
    known = ", ".join(pin.identity for pin in pins) or "none"
    raise PinsError(f"there is no pin {name}; the pins are: {known}")
