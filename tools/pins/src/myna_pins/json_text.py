"""Finds and edits values in JSON text, leaving its layout alone."""

import json
from collections.abc import Sequence

import tree_sitter_json
from tree_sitter import Language, Node, Parser

from .files import decode, encode
from .syntax import parts_of, text_of

Location = Sequence[str | int]


def parse(source: bytes) -> Node:
    return Parser(Language(tree_sitter_json.language())).parse(source).root_node


def key_of(pair: Node) -> str:
    return str(json.loads(text_of(pair.child_by_field_name("key"))))


def replace_within(text: str, location: Location, old: str | None, new: str) -> str:
    """Replaces `old` within the value at a location, or the whole value if `old` is None."""
    source = encode(text)
    value = _value_of(_find(source, location))
    replacement = new if old is None else text_of(value).replace(old, new)
    return decode(source[: value.start_byte] + encode(replacement) + source[value.end_byte :])


def remove(text: str, location: Location) -> str:
    """Removes an element or a member, together with one comma."""
    source = encode(text)
    item = _find(source, location)
    assert item.parent is not None
    if item.next_named_sibling:
        start, end = item.start_byte, item.next_named_sibling.start_byte
    elif item.prev_named_sibling:
        start, end = item.prev_named_sibling.end_byte, item.end_byte
    else:
        start, end = item.parent.start_byte + 1, item.parent.end_byte - 1
    return decode(source[:start] + source[end:])


def _find(source: bytes, location: Location) -> Node:
    node = parts_of(parse(source))[0]
    for key in location:
        items = parts_of(_value_of(node))
        node = items[key] if isinstance(key, int) else next(i for i in items if key_of(i) == key)
    return node


def _value_of(item: Node) -> Node:
    return item.child_by_field_name("value") or item
