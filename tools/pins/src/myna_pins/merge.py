"""Merges two commits without a work tree, resolving what is purely additive."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import additive
from .files import decode
from .git import failure, split_fields
from .report import Resolution
from .store import MARKER_SIZE, Store

_REGULAR_FILE_MODES = {"100644", "100755"}


@dataclass
class Merge:
    """All or nothing: with any file refused, there is no tree."""

    tree: str | None = None
    refused: dict[str, str] = field(default_factory=dict)
    resolved: dict[str, bytes] = field(default_factory=dict)
    resolutions: list[Resolution] = field(default_factory=list)


class Merger:
    """Remembers its merges, since diagnosis asks for the same ones again."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._merges: dict[tuple[str, str], Merge] = {}

    def merge(self, current: str, incoming: str) -> Merge:
        if (current, incoming) not in self._merges:
            self._merges[current, incoming] = self._merge(current, incoming)
        return self._merges[current, incoming]

    def _merge(self, current: str, incoming: str) -> Merge:
        result = self.store.git.attempt("merge-tree", "--write-tree", "-z", current, incoming)
        if result.returncode not in (0, 1) or not result.stdout:
            raise failure(result)
        tree, *fields = split_fields(decode(result.stdout))
        if result.returncode == 0:
            return Merge(tree)

        stages, refused = _read_conflicts(iter(fields), {current: "ours", incoming: "theirs"})
        if not stages and not refused:
            raise failure(result)
        merge = Merge(refused=refused)
        for path in sorted(stages.keys() - refused.keys()):
            try:
                merge.resolved[path], resolutions = self._resolve(tree, path, stages[path])
                merge.resolutions += resolutions
            except additive.Refusal as refusal:
                merge.refused[path] = str(refusal)
        if not merge.refused:
            merge.tree = self.store.replace_files(tree, merge.resolved)
        return merge

    def _resolve(
        self, tree: str, path: str, modes: dict[str, str]
    ) -> tuple[bytes, list[Resolution]]:
        if modes.keys() == {"2", "3"}:
            raise additive.Refusal("both sides add a different file at this path")
        blob = self.store.read(tree, path)
        if blob is None or len(modes) != 3 or not _REGULAR_FILE_MODES.issuperset(modes.values()):
            raise additive.Refusal("it is not a regular file on every side")
        return additive.resolve(path, blob.data, MARKER_SIZE)


def _read_conflicts(
    fields: Iterator[str], side_names: dict[str, str]
) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """The mode at each stage of each conflicted path, and the conflicts that are not about text."""
    stages: dict[str, dict[str, str]] = defaultdict(dict)
    while entry := next(fields, ""):
        description, path = entry.split("\t", 1)
        mode, _, stage = description.split()
        stages[path][stage] = mode

    refused: dict[str, str] = {}
    # Git may follow the records with advice on submodules.
    while (path_count := next(fields, "")).isdigit():
        paths = [next(fields) for _ in range(int(path_count))]
        kind, message = next(fields), next(fields).strip()
        if kind.startswith("CONFLICT") and kind != "CONFLICT (contents)":
            for commit, name in side_names.items():
                message = message.replace(commit, name)
            for path in [path for path in paths if path in stages] or paths:
                refused.setdefault(path, message)
    return stages, refused
