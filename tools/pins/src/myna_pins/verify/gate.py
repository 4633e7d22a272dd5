"""The stages after a simulation: the build, the feature matrix and the comparison with the base."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import PinsError
from ..features import Feature
from ..report import Outcome, Report, Status, SuiteResult
from ..settings import Build, Settings
from ..store import Store
from .probes import run_check, run_feature
from .process import Checkout
from .suites import run_suite

STAGES = ("build", "features", "base")
_LISTED_CASES = 10


@dataclass(frozen=True)
class Gate:
    store: Store
    settings: Settings
    build: Build
    features: Mapping[str, Feature]
    folder: Path
    has_gpu: bool
    report: Report

    def run(self, commit: str, base: str | None) -> None:
        """Without a `base`, nothing is compared."""
        assembled, failure = self._build("assembled", commit)
        self.report.ran("build")
        if failure:
            self.report.problems.append(f"the build failed: {failure}")
            return
        self._demonstrate(assembled)
        self.report.ran("features")
        if base is None:
            return

        plain, failure = self._build("base", base)
        if failure and self.settings.suites:
            raise PinsError(f"the plain base does not build, so no test is compared: {failure}")
        if failure:
            self.report.notices.append(f"the plain base does not build: {failure}")
            return
        self._flag_idle_checks(plain)
        for name in self.settings.suites:
            self._compare(name, plain, assembled)
        self.report.ran("base")

    def _build(self, name: str, commit: str) -> tuple[Checkout, str | None]:
        checkout = Checkout(self.folder / name, self.has_gpu)
        self.store.check_out(commit, checkout.folder)
        for command in self.build.commands:
            execution = checkout.run(command, self.build.timeout)
            if execution.failure:
                return checkout, execution.explain(execution.failure)
        return checkout, None

    def _demonstrate(self, checkout: Checkout) -> None:
        skipped = {pin.identity for pin in self.report.run.pins if pin.outcome == Outcome.SKIPPED}
        for name, feature in self.features.items():
            if feature.owner in skipped:
                self.report.notices.append(f"feature {name} is not run: {feature.owner} is skipped")
                continue
            result = run_feature(checkout, name, feature, self.settings.probes)
            self.report.features.append(result)
            if result.status == Status.FAILED:
                self.report.problems.append(f"feature {name} failed")

    def _flag_idle_checks(self, plain: Checkout) -> None:
        """A check that passes without its pin says nothing about the pin."""
        carried = {pin.identity for pin in self.report.run.pins if pin.outcome != Outcome.UPSTREAM}
        for result in self.report.features:
            checks = zip(self.features[result.name].checks, result.checks, strict=True)
            for check, outcome in checks if result.owner in carried else ():
                if outcome.status != Status.PASSED:
                    continue
                if run_check(plain, check, self.settings.probes).status == Status.PASSED:
                    self.report.notices.append(
                        f"feature {result.name}: its {outcome.kind} check also passes"
                        f" without {result.owner}"
                    )

    def _compare(self, name: str, plain: Checkout, assembled: Checkout) -> None:
        before = run_suite(plain, self.settings.suites[name])
        after = run_suite(assembled, self.settings.suites[name])
        lost = sorted(before.passed - after.passed)
        result = SuiteResult(name, before.passed.total(), after.passed.total(), lost)
        self.report.suites.append(result)
        if not before.passed:
            reason = before.failure or "its results name none"
            self.report.problems.append(f"suite {name}: no case passed on the base: {reason}")
        if lost:
            shown = ", ".join(lost[:_LISTED_CASES]) + (", ..." if lost[_LISTED_CASES:] else "")
            self.report.problems.append(f"suite {name} lost cases that pass on the base: {shown}")
        if after.failure and not before.failure:
            self.report.problems.append(f"suite {name} fails only with the pins: {after.failure}")
