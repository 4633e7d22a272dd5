"""Measures how much of a pin's text the base already holds."""

from dataclasses import dataclass

from .contract import Contract, Contracts
from .report import LineCounts


@dataclass(frozen=True)
class Absorption:
    counts: LineCounts
    lacking: dict[str, list[str]]
    # The base has a file that the pin edits, without the edit: no merge can leave it unchanged.
    lacks_an_edit: bool

    @property
    def is_upstream(self) -> bool:
        tracked = 100 * self.counts.tracked_in_base >= 95 * self.counts.tracked
        return tracked and self._holds_novel(percent=90)

    @property
    def overlaps(self) -> bool:
        return self._holds_novel(percent=50)

    def describe(self) -> str:
        counts = self.counts
        return (
            f"the base holds {counts.tracked_in_base} of {counts.tracked} tracked lines"
            f" and {counts.novel_in_base} of {counts.novel} novel lines"
        )

    def _holds_novel(self, percent: int) -> bool:
        novel = self.counts.novel
        return novel > 0 and 100 * self.counts.novel_in_base >= percent * novel


def measure_absorption(contracts: Contracts, contract: Contract) -> Absorption:
    counts = LineCounts()
    lacking: dict[str, list[str]] = {}
    lacks_an_edit = False
    for path, file in contract.files.items():
        if not file.added:
            continue
        base = contracts.text(contract.base, contracts.path_in(contract.base, contract, path))
        ancestors = [contracts.text(merge_base, path) for merge_base in contract.merge_bases]
        for line, copies in file.added.items():
            in_base = base.holds(line)
            counts.tracked += copies
            counts.tracked_in_base += copies * in_base
            if not any(ancestor.holds(line) for ancestor in ancestors):
                counts.novel += copies
                counts.novel_in_base += copies * in_base
                lacks_an_edit |= file.status == "changed" and bool(base.text) and not in_base
            if not in_base:
                lacking.setdefault(path, []).append(line)
    return Absorption(counts, lacking, lacks_an_edit)
