"""One simulation: assemble the set, then hold the result to the contracts and the merge checks."""

import os
from collections.abc import Collection, Sequence

from .assembly import Assembly, Workshop
from .checks.survey import Survey
from .pinfile import Pin
from .report import Base, Outcome, Run
from .steps import Step
from .survival import Survival, describe_loss
from .waivers import Waivers

STAGES = ("merge", "contract", "checks")


def simulate(
    workshop: Workshop,
    base: Base,
    pins: Sequence[Pin],
    stages: Collection[str] = STAGES,
    given: str | None = None,
) -> Run:
    assembly = Assembly(workshop, base, pins, given)
    run, store = assembly.run, workshop.store
    run.commit = assembly.head
    # Contracts come first: a repaired count no longer reads as the pin wrote it.
    if "contract" in stages:
        _check_contracts(workshop, assembly)
    if "checks" in stages:
        run.commit = check_tree(workshop, run, base.commit, assembly.head, assembly.steps)
    run.tree = store.tree_of(run.commit)

    if os.access(store.repository.objects, os.W_OK):
        store.export(run.commit, [base.commit, *(step.pin.commit for step in assembly.steps)])
    else:
        run.notices.append("the repository is read-only, so the assembled commit was not kept")
    return run


def check_tree(
    workshop: Workshop, run: Run, base: str | None, head: str, steps: Sequence[Step] = ()
) -> str:
    """Adds the findings to `run`. Returns `head`, or a commit on top of it that repairs counts."""
    survey = Survey(workshop.reader, workshop.settings, base, head)
    if steps:
        run.notices += survey.repair_counts()
    run.files_scanned = len(survey.paths)
    if not survey.covers_any_file:
        run.problems.append("the merge checks scanned nothing: no file matches `checks.include`")

    waivers = Waivers(workshop.settings.waivers, run.notices)
    for finding in survey.findings(steps):
        if waivers.excuse(finding.pin, finding.path, finding.message):
            continue
        run.findings.append(finding)
        origin = "the pin has this on its own" if finding.in_pin_alone else "caused by merging"
        for pin in run.pins:
            if pin.identity == finding.pin:
                reason = f"{finding.path}:{finding.line}: {finding.message} ({origin})"
                pin.damage("checks", finding.path, reason)
    return survey.final


def _check_contracts(workshop: Workshop, assembly: Assembly) -> None:
    settings = workshop.settings
    waivers = Waivers(settings.waivers, assembly.run.notices)
    share = settings.contract.required_share
    survival = Survival(workshop.contracts, assembly.contracts, share, waivers)
    for pin in assembly.run.pins:
        if pin.identity not in assembly.contracts:
            continue
        pin.losses = list(survival.losses(pin.identity, assembly.head, assembly.steps))
        for loss in pin.losses:
            # The pin that contains this one is its reviewed successor, and may rework it.
            if pin.outcome == Outcome.CONTAINED:
                assembly.run.notices.append(f"{pin.identity}: {describe_loss(loss)}")
            else:
                pin.damage("contract", loss.path, describe_loss(loss))
