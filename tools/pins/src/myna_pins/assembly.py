"""Merges the pins onto one base, in order, and gives each its outcome."""

import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .blame import find_causes
from .checks.readers import Reader
from .checks.shifts import shifted_members
from .contract import Contract, Contracts
from .errors import GitError
from .merge import Merge, Merger
from .pinfile import Pin, set_id
from .report import Base, Exit, Outcome, PinResult, Run
from .settings import Settings
from .steps import Step
from .store import Store
from .upstream import measure_absorption


@dataclass(frozen=True)
class Workshop:
    """The tools that all assemblies of one command share, for the sake of their caches."""

    settings: Settings
    store: Store
    merger: Merger
    contracts: Contracts
    reader: Reader
    missing: Mapping[str, str]
    droppable: Collection[str]

    @classmethod
    def open(
        cls,
        store: Store,
        settings: Settings,
        missing: Mapping[str, str],
        droppable: Collection[str],
    ) -> "Workshop":
        contracts = Contracts(store, settings.contract.symbol_prefixes)
        return cls(settings, store, Merger(store), contracts, Reader(store), missing, droppable)


class Assembly:
    """With `given`, a commit that was assembled elsewhere, the pins are sorted but not merged."""

    def __init__(
        self, workshop: Workshop, base: Base, pins: Sequence[Pin], given: str | None = None
    ) -> None:
        self._workshop, self._store = workshop, workshop.store
        self._is_given = given is not None
        self.base = base.commit
        self.head = given or base.commit
        self.steps: list[Step] = []
        self.contracts: dict[str, Contract] = {}
        identifier = set_id(pins)
        release = f"{base.name}-mix-{identifier}" if identifier else base.name
        self.run = Run(base, identifier, release)
        self._conflicts: list[tuple[PinResult, list[Step]]] = []
        for pin in pins:
            self._add(pin)
        # Bisecting takes most of the time of a failing run, and nearly all of it is git's.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for diagnosis in [pool.submit(self._diagnose, *each) for each in self._conflicts]:
                diagnosis.result()

    def _add(self, pin: Pin) -> None:
        result = PinResult(pin.identity, pin.commit, pin.state)
        result.provisional = any(
            earlier.outcome in (Outcome.CONFLICT, Outcome.MISSING) for earlier in self.run.pins
        )
        self.run.pins.append(result)
        if pin.is_skipped:
            result.outcome = Outcome.SKIPPED
            result.reasons.append(f"it is optional, and its pull request is {pin.state}")
        elif pin.commit in self._workshop.missing:
            result.outcome = Outcome.MISSING
            result.fail("merge", self._workshop.missing[pin.commit], Exit.NO_VERDICT)
        else:
            try:
                self._place(pin, result)
            except GitError as error:
                result.outcome = Outcome.CONFLICT
                result.fail("merge", str(error), Exit.NO_VERDICT)

    def _place(self, pin: Pin, result: PinResult) -> None:
        contract = self._workshop.contracts.derive(pin.commit, self.base)
        if self._is_upstream(contract, result):
            result.outcome = Outcome.UPSTREAM
            return
        if self._is_given:
            result.outcome = Outcome.CLEAN
        elif self._store.is_ancestor(pin.commit, self.head):
            result.outcome = Outcome.CONTAINED
            holder = next(s for s in self.steps if self._store.is_ancestor(pin.commit, s.commit))
            result.reasons.append(f"{holder.pin.identity} brought it")
        else:
            merge = self._workshop.merger.merge(self.head, pin.commit)
            if merge.tree is None:
                self._record_conflict(merge, result)
                return
            self._record_merge(merge, pin, result)
        self.contracts[pin.identity] = contract

    def _is_upstream(self, contract: Contract, result: PinResult) -> bool:
        absorption = measure_absorption(self._workshop.contracts, contract)
        result.lines = absorption.counts
        if contract.merge_bases == [result.commit]:
            result.evidence = "proven"
            result.reasons.append("it is an ancestor of the base")
        elif not absorption.lacks_an_edit and self._leaves_base_unchanged(result.commit):
            result.evidence = "proven"
            result.reasons.append("merging it leaves the base unchanged")
        elif absorption.is_upstream:
            result.evidence, result.lacking = "estimated", absorption.lacking
            result.reasons.append(absorption.describe())
            self._require_consent_to_drop(result)
        elif absorption.overlaps:
            hint = f"{result.identity}: {absorption.describe()}; cut the pin down to the rest"
            self.run.notices.append(hint)
        if result.evidence:
            self.run.notices.append(f"{result.identity} is upstream and can be dropped")
        return result.evidence is not None

    def _leaves_base_unchanged(self, pin: str) -> bool:
        return self._workshop.merger.merge(self.base, pin).tree == self._store.tree_of(self.base)

    def _require_consent_to_drop(self, result: PinResult) -> None:
        result.refused = self._workshop.merger.merge(self.head, result.commit).refused
        result.files = sorted(result.refused)
        if result.refused and {result.identity, result.commit}.isdisjoint(self._workshop.droppable):
            reason = f"it would conflict: remove it, or pass --allow-drop {result.identity}"
            result.fail("merge", reason)

    def _record_conflict(self, merge: Merge, result: PinResult) -> None:
        result.outcome = Outcome.CONFLICT
        result.refused, result.resolvable = merge.refused, sorted(merge.resolved)
        result.files = sorted(merge.refused)
        for path in result.files:
            result.fail("merge", f"{path}: {merge.refused[path]}")
        self._conflicts.append((result, list(self.steps)))

    def _diagnose(self, result: PinResult, steps: Sequence[Step]) -> None:
        result.causes = find_causes(self._workshop.merger, self.base, steps, result.commit)

    def _record_merge(self, merge: Merge, pin: Pin, result: PinResult) -> None:
        assert merge.tree is not None
        result.outcome = Outcome.ADDITIVE if merge.resolved else Outcome.CLEAN
        result.files, result.resolutions = sorted(merge.resolved), merge.resolutions
        for shift in shifted_members(self._workshop.reader, merge, self.head):
            self.run.notices.append(f"{pin.identity}: {shift}")
        message = f"Merge {pin.identity}\n\nPinned-commit: {pin.commit}\n"
        self.head = self._store.commit(merge.tree, [self.head, pin.commit], message)
        self.steps.append(Step(result, self.head))
