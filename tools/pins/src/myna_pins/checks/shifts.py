"""Notices when an additive resolution renumbers enum members that have no written value."""

import re
from collections.abc import Iterator

from ..merge import Merge
from . import cpp
from .readers import Reader

_BARE_MEMBER = re.compile(r"^\s*(\w+)\s*,", re.MULTILINE)


def shifted_members(reader: Reader, merge: Merge, current: str) -> Iterator[str]:
    """The incoming lines go first, so the members that move are those of the `current` side."""
    for resolution in merge.resolutions:
        path, names = resolution.path, _BARE_MEMBER.findall(resolution.current)
        if merge.tree and names and path.endswith(cpp.SUFFIXES):
            before = reader.facts(current, path).implicit_values
            after = reader.facts(merge.tree, path).implicit_values
            if moved := [name for name in names if before.get(name) != after.get(name)]:
                yield f"{path}: the join renumbers {', '.join(moved)}"
