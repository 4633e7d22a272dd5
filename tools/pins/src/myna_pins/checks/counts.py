"""Holds an enum's size against its tables and assertions, which may stand in other files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .facts import Assertion, Defect, Facts, Number


@dataclass(frozen=True)
class Edit:
    path: str
    start: int
    end: int
    old: int
    new: int
    notice: str


class Counts:
    """The counts of one tree, given the files that mention them."""

    def __init__(self, files: Mapping[str, Facts]) -> None:
        self._files = files

    def value(self, count: str, path: str | None = None) -> int | None:
        """A file's own definition wins; otherwise all definitions have to agree."""
        if path is not None and count in self._files[path].counts:
            return self._files[path].counts[count]
        values = {file.counts[count] for file in self._files.values() if count in file.counts}
        return values.pop() if len(values) == 1 else None

    def constant(self, name: str) -> tuple[str, Number] | None:
        files = self._files.items()
        places = [(path, file.constants[name]) for path, file in files if name in file.constants]
        return places[0] if len(places) == 1 else None

    def defects(self, path: str) -> Iterator[Defect]:
        for table in self._files[path].tables:
            size = self.value(table.count, path)
            if size is not None and size != table.length:
                message = f"{table.name} has {table.length} entries, but {table.count} is {size}"
                yield Defect("count", table.name, table.line, message)
        for assertion, size in self._stale_assertions(path):
            count, number = assertion.count, assertion.number
            message = f"{count} is asserted to be {number.value}, but is {size}"
            yield Defect("count", f"assert {count}", number.line, message)

    def assertion_repairs(self, count: str) -> Iterator[Edit]:
        for path in self._files:
            for assertion, size in self._stale_assertions(path):
                if assertion.count == count:
                    number = assertion.number
                    notice = f"{path}:{number.line}: rewrote {count} == {number.value} to {size}"
                    yield Edit(path, *assertion.statement, number.value, size, notice)

    def _stale_assertions(self, path: str) -> Iterator[tuple[Assertion, int]]:
        for assertion in self._files[path].assertions:
            size = self.value(assertion.count, path)
            if size is not None and size != assertion.number.value:
                yield assertion, size


def apply_edits(source: bytes, edits: list[Edit]) -> bytes:
    """Rewrites a number throughout each span, as an assertion's message often repeats it."""
    for edit in sorted(edits, key=lambda edit: edit.start, reverse=True):
        number = rb"\b%d(?=[uUlL]*\b)" % edit.old
        span = re.sub(number, b"%d" % edit.new, source[edit.start : edit.end])
        source = source[: edit.start] + span + source[edit.end :]
    return source
