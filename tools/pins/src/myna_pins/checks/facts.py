"""What reading one file yields, and the rules that hold in every language."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix


@dataclass(frozen=True)
class Defect:
    check: str
    subject: str  # Recognises the same defect in another version of the file.
    line: int
    message: str


@dataclass(frozen=True)
class Number:
    """An integer literal, and where it stands."""

    value: int
    line: int
    start: int
    end: int


@dataclass(frozen=True)
class Member:
    name: str
    line: int
    value: Hashable  # None where it cannot be worked out.
    is_literal: bool


@dataclass(frozen=True)
class Assertion:
    count: str
    number: Number
    statement: tuple[int, int]


@dataclass(frozen=True)
class Table:
    count: str
    name: str
    length: int
    line: int


@dataclass
class Facts:
    defects: list[Defect] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    constants: dict[str, Number] = field(default_factory=dict)
    assertions: list[Assertion] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    implicit_values: dict[str, Hashable] = field(default_factory=dict)


@dataclass(frozen=True)
class Condition:
    """One arm of a chain: its `variable == constant` terms, or none if it has any other form."""

    line: int
    terms: frozenset[tuple[str, str]]


def duplicates(check: str, what: str, keys: Iterable[tuple[str, int]]) -> Iterator[Defect]:
    first_lines: dict[str, int] = {}
    for key, line in keys:
        if key in first_lines:
            yield Defect(check, key, line, f"{what} {key} repeats line {first_lines[key]}")
        first_lines.setdefault(key, line)


def duplicate_ids(enum: str, members: Sequence[Member]) -> Iterator[Defect]:
    names = [(member.name, member.line) for member in members]
    yield from duplicates("duplicate_id", "the member", names)
    owners: dict[Hashable, str] = {}
    for member in members:
        if member.is_literal and owners.setdefault(member.value, member.name) != member.name:
            message = f"{owners[member.value]} and {member.name} both equal {member.value!r}"
            yield Defect("duplicate_id", f"{enum}={member.value!r}", member.line, message)


def is_count_name(name: str) -> bool:
    return name.endswith(("COUNT", "Count")) or name == "count"


def counts_members(name: str, members: Sequence[Member]) -> bool:
    """Whether a name such as TYPE_COUNT is that of the count of members such as TYPE_F32."""
    shared = commonprefix([member.name for member in members])
    return bool(members) and is_count_name(name) and shared.startswith(name[: -len("count")])


def low_count(count: Member, members: Sequence[Member]) -> Iterator[Defect]:
    values = {member.value: member.name for member in members if isinstance(member.value, int)}
    if values and isinstance(count.value, int) and count.value <= max(values):
        highest = max(values)
        message = f"{count.name} is {count.value}, too low for {values[highest]} = {highest}"
        yield Defect("count", count.name, count.line, message)


def unreachable_branches(chain: Iterable[Condition]) -> Iterator[Defect]:
    taken: set[tuple[str, str]] = set()
    for condition in chain:
        if condition.terms and condition.terms <= taken:
            text = " or ".join(f"{name} == {value}" for name, value in sorted(condition.terms))
            message = f"this branch is never taken: earlier ones cover {text}"
            yield Defect("unreachable_branch", text, condition.line, message)
        taken |= condition.terms
