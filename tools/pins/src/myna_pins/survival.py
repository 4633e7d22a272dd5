"""Holds an assembled tree against the contracts of its pins."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from .contract import Contract, Contracts, FileContract, FileText
from .report import Loss
from .steps import Step
from .waivers import Waivers


@dataclass(frozen=True)
class Breach:
    """One broken promise: the file itself, a symbol, a line or a deletion."""

    kind: str
    text: str
    copies: int = 1


class Survival:
    def __init__(
        self,
        contracts: Contracts,
        by_pin: Mapping[str, Contract],
        required_share: float,
        waivers: Waivers,
    ) -> None:
        self._contracts = contracts
        self._by_pin = by_pin
        self._required_share = required_share
        self._waivers = waivers

    def losses(self, pin: str, final: str, steps: Sequence[Step]) -> Iterator[Loss]:
        """What `final` lacks of a pin. The steps, if known, show who took it away."""
        for path, file in self._by_pin[pin].files.items():
            by_kind: dict[str, list[Breach]] = {}
            for breach in self._breaches(pin, file, final):
                if not self._waivers.excuse(pin, path, breach.text):
                    by_kind.setdefault(breach.kind, []).append(breach)
            for kind, breaches in by_kind.items():
                loss = _summarise(file, breaches)
                if kind != "lines" or loss.kept / loss.total < self._required_share:
                    yield replace(loss, removed_by=self._remover(pin, file, breaches[0], steps))

    def _remover(
        self, pin: str, file: FileContract, breach: Breach, steps: Sequence[Step]
    ) -> str | None:
        """The pin whose merge last broke the promise; None if it never held."""
        for before, after in reversed(list(pairwise(steps))):
            earlier = self._breaches(pin, file, before.commit)
            if not any((other.kind, other.text) == (breach.kind, breach.text) for other in earlier):
                return after.pin.identity
        return None

    def _breaches(self, pin: str, file: FileContract, revision: str) -> Iterator[Breach]:
        contracts, contract = self._contracts, self._by_pin[pin]
        others = [
            other.files[file.path]
            for identity, other in self._by_pin.items()
            if identity != pin and file.path in other.files
        ]
        if file.status != "changed":
            exists = file.path in contracts.store.modes(revision)
            if file.status == "added" and not exists:
                yield Breach("file", file.path)
                return
            if file.status == "deleted":
                if exists:
                    yield Breach("deletion", file.path)
                return

        final = contracts.text(revision, contracts.path_in(revision, contract, file.path))
        if file.symbols:
            for symbol in sorted(file.symbols - contracts.symbols(final.text)):
                yield Breach("symbol", symbol)
        versions = _Versions(
            ancestors=[contracts.text(commit, file.path) for commit in contract.merge_bases],
            base=contracts.text(
                contract.base, contracts.path_in(contract.base, contract, file.path)
            ),
            pin=contracts.text(contract.pin, file.path),
            final=final,
        )
        yield from versions.lost_lines(file, sum((other.removed for other in others), Counter()))
        yield from versions.revived_lines(file, sum((other.added for other in others), Counter()))


@dataclass(frozen=True)
class _Versions:
    """One file in each tree. Copies that upstream or other pins account for raise no alarm."""

    ancestors: list[FileText]
    base: FileText
    pin: FileText
    final: FileText

    def lost_lines(self, file: FileContract, removed_by_others: Counter[str]) -> Iterator[Breach]:
        for line, added in file.added.items():
            before = max(ancestor.lines[line] for ancestor in self.ancestors)
            removed = max(0, before - self.base.lines[line]) + removed_by_others[line]
            expected = max(1, self.pin.lines[line] - removed)
            if self.final.lines[line] >= expected:
                continue
            # A line that grew at either end still counts, but a longer twin beside it does not.
            twins = self.pin.text.count(line) - self.pin.lines[line] if expected > 1 else 0
            found = max(self.final.lines[line], self.final.text.count(line) - twins)
            if found < expected:
                yield Breach("lines", line, min(added, expected - found))

    def revived_lines(self, file: FileContract, added_by_others: Counter[str]) -> Iterator[Breach]:
        for line in file.removed:
            before = min(ancestor.lines[line] for ancestor in self.ancestors)
            added = max(0, self.base.lines[line] - before) + added_by_others[line]
            if not self.pin.lines[line] and self.final.lines[line] > added:
                yield Breach("deletion", line, file.removed[line])


def describe_loss(loss: Loss) -> str:
    what = {
        "file": "the file is missing",
        "symbol": f"{loss.kept} of {loss.total} symbols kept; first lost: {loss.first}",
        "lines": f"{loss.kept} of {loss.total} lines kept; first lost: {loss.first}",
        "deletion": f"deleted by the pin, yet present: {loss.first}",
    }[loss.kind]
    return f"{loss.path}: {what}" + (f" (undone by {loss.removed_by})" if loss.removed_by else "")


def _summarise(file: FileContract, breaches: list[Breach]) -> Loss:
    first = breaches[0]
    totals = {"symbol": len(file.symbols), "lines": file.added.total()}
    if file.status != "deleted":
        totals["deletion"] = file.removed.total()
    total = totals.get(first.kind, 1)
    lost = sum(breach.copies for breach in breaches)
    return Loss(first.kind, file.path, total - lost, total, first.text)
