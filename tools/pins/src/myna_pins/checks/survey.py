"""Finds the defects that an assembled tree has and its base has not, and who brought them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ..errors import PinsError
from ..report import Finding
from ..settings import Settings
from ..steps import Step
from . import cpp
from .counts import Counts, Edit, apply_edits
from .facts import Defect
from .readers import Reader


class Survey:
    """A file that equals the base's has no new defect of its own, so only the rest are parsed."""

    def __init__(self, reader: Reader, settings: Settings, base: str | None, final: str) -> None:
        self._reader, self._store = reader, reader.store
        self._settings, self._base, self.final = settings, base, final
        covered = {path for path in self._store.modes(final) if self._is_included(path)}
        changed = covered.intersection(self._store.changed_paths(base, final) if base else covered)
        self._count_paths = sorted(covered.intersection(self._paths_with_counts(changed)))
        self.covers_any_file = bool(covered)
        self.paths = sorted(changed.union(self._count_paths))
        self._counts: dict[str, Counts] = {}

    def findings(self, steps: Sequence[Step]) -> Iterator[Finding]:
        for path in self.paths:
            seen: Counter[tuple[str, str]] = Counter()
            for defect in self._defects(self.final, path):
                seen[defect.check, defect.subject] += 1
                copies = seen[defect.check, defect.subject]
                if self._base is None or not self._has(self._base, path, defect, copies):
                    yield self._attribute(path, defect, copies, steps)

    def repair_counts(self) -> list[str]:
        """Commits the repairs that the settings allow on top of `final`, and describes them."""
        edits: list[Edit] = []
        for count, rule in self._settings.counts.items():
            if self._counts_in(self.final).value(count) is None:
                raise PinsError(f"counts.{count}: no single enum in the tree gives it a value")
            edits += self._counts_in(self.final).assertion_repairs(count)
            if rule.version:
                edits += self._version_repairs(count, rule.version)
        contents = {
            path: apply_edits(blob.data, [edit for edit in edits if edit.path == path])
            for path in {edit.path for edit in edits}
            if (blob := self._store.read(self.final, path))
        }
        if contents:
            tree = self._store.replace_files(self.final, contents)
            self.final = self._store.commit(tree, [self.final], "Repair counts after merging\n")
        return [edit.notice for edit in edits]

    def _attribute(self, path: str, defect: Defect, copies: int, steps: Sequence[Step]) -> Finding:
        finding = Finding(defect.check, path, defect.line, defect.message)
        for step in steps:
            if self._has(step.commit, path, defect, copies):
                alone = self._has(step.pin.commit, path, defect, copies)
                return replace(finding, pin=step.pin.identity, in_pin_alone=alone)
        return finding

    def _has(self, revision: str, path: str, defect: Defect, copies: int) -> bool:
        others = self._defects(revision, path)
        return sum((d.check, d.subject) == (defect.check, defect.subject) for d in others) >= copies

    def _defects(self, revision: str, path: str) -> Iterator[Defect]:
        name_there = self._store.renamed(path, self.final, revision)
        yield from self._reader.facts(revision, name_there).defects
        if path in self._count_paths:
            yield from self._counts_in(revision).defects(path)
            for count, rule in self._settings.counts.items():
                if rule.version:
                    yield from self._unmoved_version(revision, path, count, rule.version)

    def _counts_in(self, revision: str) -> Counts:
        if revision not in self._counts:
            self._counts[revision] = Counts(
                {
                    path: self._reader.facts(
                        revision, self._store.renamed(path, self.final, revision)
                    )
                    for path in self._count_paths
                }
            )
        return self._counts[revision]

    def _growth(self, revision: str, count: str, version: str) -> tuple[int, int]:
        """How far a count and its version have moved from the base's."""
        if self._base is None:
            return 0, 0
        before, after = self._counts_in(self._base), self._counts_in(revision)
        old_size, size = before.value(count), after.value(count)
        old_place, place = before.constant(version), after.constant(version)
        if old_size is None or size is None or old_place is None or place is None:
            return 0, 0
        return size - old_size, place[1].value - old_place[1].value

    def _unmoved_version(
        self, revision: str, path: str, count: str, version: str
    ) -> Iterator[Defect]:
        members, bumps = self._growth(revision, count, version)
        place = self._counts_in(revision).constant(version)
        if members and not bumps and place and place[0] == path:
            message = f"{count} changed, but {version} is still {place[1].value}"
            yield Defect("count", version, place[1].line, message)

    def _version_repairs(self, count: str, version: str) -> Iterator[Edit]:
        place = self._counts_in(self.final).constant(version)
        if place is None:
            raise PinsError(f"counts.{count}: {version} is not defined once, as an integer")
        path, number = place
        members, bumps = self._growth(self.final, count, version)
        if 0 < bumps < members:
            value = number.value + members - bumps
            notice = f"{path}:{number.line}: raised {version} from {number.value} to {value}"
            yield Edit(path, number.start, number.end, number.value, value, notice)

    def _is_included(self, path: str) -> bool:
        rules = self._settings.checks
        return _matches(path, rules.include) and not _matches(path, rules.exclude)

    def _paths_with_counts(self, changed: set[str]) -> list[str]:
        """The files that mention a count which some changed file defines or relies on."""
        rules: Mapping[str, str | None] = {n: r.version for n, r in self._settings.counts.items()}
        names = {*rules, *filter(None, rules.values())}
        for path in changed:
            facts = self._reader.facts(self.final, path)
            names.update(facts.counts)
            names.update(assertion.count for assertion in facts.assertions)
            names.update(table.count for table in facts.tables)
        words = {name.partition("::")[0] for name in names}
        globs = [f"*{suffix}" for suffix in cpp.SUFFIXES]
        return self._store.paths_with_words(self.final, words, globs)


def _matches(path: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(path, glob) for glob in globs)
