"""Chooses the reader for a file, and holds the two smallest: JSON and conflict markers."""

import codecs
import json
import re
from collections.abc import Iterator

from .. import json_text
from ..store import Blob, Store
from ..syntax import line_of, parts_of, walk
from . import cpp, facts, python
from .facts import Defect, Facts

_OPENING_MARKER = re.compile(rb"^<{7} ", re.MULTILINE)
_CLOSING_MARKER = re.compile(rb"^>{7} ", re.MULTILINE)


class Reader:
    """Parses each version of a file once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._facts: dict[tuple[str, str], Facts] = {}

    def facts(self, revision: str, path: str) -> Facts:
        blob = self.store.read(revision, path)
        if blob is None:
            return Facts()
        if (blob.id, path) not in self._facts:
            self._facts[blob.id, path] = read_file(path, blob)
        return self._facts[blob.id, path]


def read_file(path: str, blob: Blob) -> Facts:
    if blob.is_binary:
        return Facts()
    if path.endswith(cpp.SUFFIXES):
        found = cpp.read_cpp(blob.data)
    elif path.endswith(".py"):
        found = python.read_python(blob.data)
    elif path.endswith(".json"):
        found = Facts(list(_repeated_json_keys(blob.data.removeprefix(codecs.BOM_UTF8))))
    else:
        found = Facts()
    found.defects += _conflict_markers(blob.data)
    return found


def _repeated_json_keys(source: bytes) -> Iterator[Defect]:
    root = json_text.parse(source)
    for node in () if root.has_error else walk(root):
        if node.type == "object":
            try:
                keys = [(json.dumps(json_text.key_of(p)), line_of(p)) for p in parts_of(node)]
            except ValueError:
                continue  # The grammar lets through escapes that JSON does not have.
            yield from facts.duplicates("duplicate_key", "the key", keys)


def _conflict_markers(source: bytes) -> Iterator[Defect]:
    for marker in _OPENING_MARKER.finditer(source):
        if _CLOSING_MARKER.search(source, marker.end()):
            line = source.count(b"\n", 0, marker.start()) + 1
            yield Defect("conflict_marker", "", line, "conflict markers were left in the file")
