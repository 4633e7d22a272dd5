"""A three-way merge of pr-set.json, so that parallel repins of different pins do not collide."""

import json
from pathlib import Path
from typing import Any

from .errors import PinsError
from .files import TextFile
from .pinfile import parse_entry

_ABSENT = object()


class Collision(Exception):
    """The two sides cannot be joined. The message says where."""


def merge_pin_files(ancestor: Path, ours: Path, theirs: Path) -> None:
    """Writes the result to `ours`, as git expects of a merge driver, or raises Collision."""
    files = [TextFile.read(path) for path in (ancestor, ours, theirs)]
    documents = [file.parse_json() for file in files]
    for file, document in zip(files, documents, strict=True):
        if not isinstance(document, dict) or not isinstance(document.get("prs"), list):
            raise PinsError(f"{file.path}: expected an object with an array `prs`")
    pins = _merge_pins(*(document["prs"] for document in documents))
    merged = _merge_fields("the file", *({**document, "prs": pins} for document in documents))
    text = json.dumps(merged, indent=2, ensure_ascii=False) + "\n"
    files[1].rewrite(text.replace("\n", "\r\n") if "\r\n" in files[1].text else text)


def _merge_pins(ancestor: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    if not len(ancestor) == len(ours) == len(theirs):
        raise Collision("the number of pins changed")
    old = _identities(ancestor)
    changed = [_identities(side) for side in (ours, theirs)]
    if any(
        new != was and new in old for side in changed for was, new in zip(old, side, strict=True)
    ):
        raise Collision("the pins were reordered")

    merged = []
    for index, entries in enumerate(zip(ancestor, ours, theirs, strict=True)):
        was, mine, other = entries
        if mine == other or was in (mine, other):
            merged.append(other if mine == was else mine)
        elif any(side[index] != old[index] for side in changed):
            raise Collision(f"both sides edit prs[{index}], and one puts another pin there")
        else:
            objects = ({"url": entry} if isinstance(entry, str) else entry for entry in entries)
            merged.append(_merge_fields(old[index], *objects))
    return merged


def _merge_fields(name: str, *sides: dict[str, Any]) -> dict[str, Any]:
    ancestor, ours, theirs = sides
    merged = {}
    for key in {**ours, **theirs}:
        was, mine, other = (side.get(key, _ABSENT) for side in (ancestor, ours, theirs))
        if mine != other and was not in (mine, other):
            raise Collision(f"both sides change `{key}` of {name}")
        if (value := other if mine == was else mine) is not _ABSENT:
            merged[key] = value
    return merged


def _identities(entries: list[Any]) -> list[str]:
    try:
        return [parse_entry(entry).identity for entry in entries]
    except ValueError as error:
        raise Collision(str(error)) from error
