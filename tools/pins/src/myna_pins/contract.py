"""Derives a pin's contract: what it adds to each file, and what it takes away."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from typing import Any

from .files import decode
from .store import Store

_SHORTEST_TRACKED_LINE = 12
_DIRECTIVE = r"(\s{2,})?(include|define|undef|if|ifdef|ifndef|elif|else|endif|pragma|error)\b"
_COMMENT_LINE = re.compile(rf"//|/\*|\*[\s/*]|--[\s-]|#(?!{_DIRECTIVE})")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|(?<!\S)# [^\n]*", re.DOTALL)


@dataclass(frozen=True)
class FileContract:
    path: str
    status: str  # "added", "deleted" or "changed"
    added: Counter[str]
    removed: Counter[str]
    symbols: frozenset[str]

    def common(self, other: "FileContract") -> "FileContract":
        status = self.status if self.status == other.status else "changed"
        added, removed = self.added & other.added, self.removed & other.removed
        return FileContract(self.path, status, added, removed, self.symbols & other.symbols)

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "status": self.status,
            "symbols": sorted(self.symbols),
            "added": list(self.added.elements()),
            "removed": list(self.removed.elements()),
        }


@dataclass(frozen=True)
class Contract:
    pin: str
    base: str
    merge_bases: list[str]
    files: dict[str, FileContract]


class FileText:
    def __init__(self, data: bytes) -> None:
        self.text = decode(data)

    @cached_property
    def lines(self) -> Counter[str]:
        return Counter(map(str.strip, self.text.removeprefix("\ufeff").split("\n")))

    def holds(self, line: str) -> bool:
        return line in self.lines or line in self.text


class Contracts:
    """Derives contracts, and reads the files that they are held against."""

    def __init__(self, store: Store, symbol_prefixes: Sequence[str]) -> None:
        self.store = store
        families = "|".join(map(re.escape, symbol_prefixes))
        self._symbol = re.compile(rf"\b(?:{families})\w+") if families else None
        self._texts: dict[str, FileText] = {}

    def derive(self, pin: str, base: str) -> Contract:
        """With several merge bases, the pin's own work is what differs from all of them."""
        merge_bases = self.store.merge_bases(base, pin)
        diffs = [
            {file.path: file for file in self._diff(merge_base, pin, base)}
            for merge_base in merge_bases
        ]
        files = {
            path: reduce(FileContract.common, (diff[path] for diff in diffs))
            for path in (diffs[0] if diffs else ())
            if all(path in diff for diff in diffs)
        }
        return Contract(pin, base, merge_bases, files)

    def text(self, revision: str, path: str) -> FileText:
        """A file that does not exist reads as empty."""
        blob = self.store.read(revision, path)
        if blob is None:
            return FileText(b"")
        if blob.id not in self._texts:
            self._texts[blob.id] = FileText(blob.data)
        return self._texts[blob.id]

    def path_in(self, revision: str, contract: Contract, path: str) -> str:
        """Where a file of the contract lives in `revision`, following renames."""
        if contract.files[path].status == "deleted":
            return path
        return self.store.renamed(path, contract.merge_bases[0], revision)

    def symbols(self, text: str) -> set[str]:
        if self._symbol is None or not self._symbol.search(text):
            return set()
        return set(self._symbol.findall(_COMMENT.sub(" ", text)))

    def _diff(self, merge_base: str, pin: str, base: str) -> Iterator[FileContract]:
        options = ("-r", "-z", "--raw", "--patch", "--unified=0", "--no-renames")
        output = self.store.git.text("diff-tree", *options, merge_base, pin)
        listing, _, patch = output.partition("\0\0")
        fields = listing.split("\0") if listing else []
        for summary, path, lines in zip(fields[::2], fields[1::2], _sections(patch), strict=True):
            if "160000" in summary[1:].split()[:2]:
                lines = []  # A submodule has no text; git prints its commit as if it had.
            added = [line[1:] for line in lines if line.startswith("+")]
            removed = [line[1:] for line in lines if line.startswith("-")]
            symbols = self.symbols("\n".join(added))
            if symbols:  # Only the whole file shows which lines lie within a block comment.
                symbols &= self.symbols(self.text(pin, path).text)
                symbols -= self.symbols(self.text(base, path).text)
            status = {"A": "added", "D": "deleted"}.get(summary[-1], "changed")
            yield FileContract(path, status, _tracked(added), _tracked(removed), frozenset(symbols))


def _sections(patch: str) -> Iterator[list[str]]:
    """The hunk lines of each file. A file that changes type has two parts under one heading."""
    parts = f"\n{patch}".split("\ndiff --git ")[1:]
    for _, group in groupby(parts, key=lambda part: part.partition("\n")[0]):
        yield [line for part in group for line in part.partition("\n@@")[2].split("\n")]


def _tracked(lines: list[str]) -> Counter[str]:
    trimmed = (line.removeprefix("\ufeff").strip() for line in lines)
    return Counter(
        line
        for line in trimmed
        if len(line) >= _SHORTEST_TRACKED_LINE and not _COMMENT_LINE.match(line)
    )
