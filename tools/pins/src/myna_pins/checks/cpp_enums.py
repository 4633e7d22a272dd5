"""Reads C and C++ enums, the constants that count them, and the claims made about those counts."""

import re
from collections.abc import Hashable, Iterator, Sequence

from tree_sitter import Node

from ..syntax import line_of, parts_of, text_of
from . import facts
from .facts import Assertion, Facts, Member, Number, Table

_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)[ulz]*")
_CONDITIONAL_PARTS = ("preproc_if", "preproc_el")


def integer_of(text: str) -> int | None:
    match = _INTEGER.fullmatch(re.sub(r"(?<=\w)'(?=\w)|[\s()]", "", text).lower())
    if match is None:
        return None
    sign, digits = match.groups()
    return int(sign + digits, 8 if digits.isdigit() and digits.startswith("0") else 0)


def read_constant(name: Node, value: Node, found: Facts) -> None:
    if number := _number_at(value):
        found.constants.setdefault(text_of(name), number)


def read_enum(enum: Node, found: Facts) -> None:
    """Expects the file's constants to have been read, since one of them may be the count."""
    body = enum.child_by_field_name("body")
    if body is None or body.has_error:
        return
    name = text_of(enum.child_by_field_name("name"))
    members, *conditional = _member_groups(body, 0)
    for group in (members, *conditional):
        found.defects += facts.duplicate_ids(name, group)
    found.implicit_values |= {
        member.name: member.value for member in members if not member.is_literal
    }

    is_scoped = any(child.type in ("class", "struct") for child in enum.children)
    for count, counted in _counts_of(members, found):
        found.defects += facts.low_count(count, counted)
        if isinstance(count.value, int):
            found.counts[f"{name}::{count.name}" if is_scoped else count.name] = count.value


def read_assertion(statement: Node, condition: Node, found: Facts) -> None:
    if text_of(condition.child_by_field_name("operator")) != "==":
        return
    left, right = parts_of(condition)
    for name, value in ((left, right), (right, left)):
        count, number = _count_name(name), _number_at(value)
        if count and number:
            span = (statement.start_byte, statement.end_byte)
            found.assertions.append(Assertion(count, number, span))


def read_table(name: Node, size: Node, values: Node, found: Facts) -> None:
    count, entries = _count_name(size), parts_of(values)
    # `= {0}` fills a table, and designators, macros and conditionals hide its length.
    hidden = ("initializer_pair", "call_expression", "assignment_expression")
    is_plain = not values.has_error and all(entry.type not in hidden for entry in entries)
    if count and is_plain and len(entries) > 1:
        found.tables.append(Table(count, text_of(name), len(entries), line_of(name)))


def _number_at(node: Node) -> Number | None:
    text = text_of(node).partition("//")[0].rstrip()
    value = integer_of(text)
    if value is None:
        return None
    return Number(value, line_of(node), node.start_byte, node.start_byte + len(text))


def _count_name(node: Node) -> str | None:
    """The count that an expression names, looking through casts and parentheses."""
    if node.type == "parenthesized_expression":
        return _count_name(parts_of(node)[-1])
    if node.type == "cast_expression" or text_of(node).startswith("static_cast"):
        inner = parts_of(node)[-1]
        return _count_name(parts_of(inner)[0] if inner.type == "argument_list" else inner)
    is_name = node.type in ("identifier", "qualified_identifier")
    return text_of(node) if is_name and facts.is_count_name(text_of(node)) else None


def _member_groups(body: Node, next_value: int | None) -> list[list[Member]]:
    """The unconditional members, then those of each preprocessor branch."""
    members: list[Member] = []
    branches: list[list[Member]] = []
    values: dict[str, Hashable] = {}
    for node in parts_of(body):
        if node.type != "enumerator":
            next_value = None
            if node.type.startswith(_CONDITIONAL_PARTS):
                branches += _member_groups(node, None)
            continue
        name = text_of(node.child_by_field_name("name"))
        written = text_of(node.child_by_field_name("value"))
        literal = written if written.startswith("'") else integer_of(written)
        value = values.get(written, literal) if written else next_value
        members.append(Member(name, line_of(node), value, is_literal=literal is not None))
        values[name] = value
        next_value = value + 1 if isinstance(value, int) else None
    return [members, *branches]


def _counts_of(members: list[Member], found: Facts) -> Iterator[tuple[Member, Sequence[Member]]]:
    if members and facts.counts_members(members[-1].name, members[:-1]):
        yield members[-1], members[:-1]
    for name, number in found.constants.items():
        if len(name) > len("kCount") and facts.counts_members(name, members):
            yield Member(name, number.line, number.value, is_literal=True), members
