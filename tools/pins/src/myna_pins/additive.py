"""Resolves the conflicts of one file where both sides only add independent lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .files import decode, encode
from .report import Resolution

_SCAFFOLDING = re.compile(r"[][(){}<>,;\s]*(break|continue|return|pass)?[][(){}<>,;\s]*")
_LABEL = re.compile(r"""\s*(default|case\b(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|::|[^:])++)\s*:""")
_COMMENT = re.compile(r"//.*|/\*.*?\*/")
_FALL_THROUGH = re.compile(r"(\[\[fallthrough\]\]\s*;)?")


class Refusal(Exception):
    """The conflict needs a person. The message says why."""


@dataclass(frozen=True)
class Region:
    current: str
    ancestor: str
    incoming: str


def resolve(path: str, conflicted: bytes, marker_size: int) -> tuple[bytes, list[Resolution]]:
    """Resolves every region of a file with diff3 markers, or raises Refusal."""
    output = ""
    resolutions = []
    for part in _split(decode(conflicted), marker_size):
        if isinstance(part, Region):
            line = output.count("\n") + 1
            try:
                rule, result = join(part)
            except Refusal as refusal:
                raise Refusal(f"line {line}: {refusal}") from None
            resolutions.append(Resolution(path, line, rule, part.current, part.incoming, result))
            output += result
        else:
            output += part
    if not resolutions:
        raise Refusal("the conflict has no markers")
    return encode(output), resolutions


def join(region: Region) -> tuple[int, str]:
    """The number of the rule that accepts a region, and the text that replaces it."""
    current, incoming = _lines(region.current), _lines(region.incoming)
    if _lines(region.ancestor):
        raise Refusal("existing text was edited (rule 1)")
    if not current or not incoming:
        raise Refusal("one side is blank (rule 2)")
    if region.current == region.incoming:
        return 3, region.current
    if _redirects_label(current, incoming) or _redirects_label(incoming, current):
        raise Refusal("joining the sides would redirect a fall-through label")

    both = region.incoming + region.current
    current, incoming = _content(current), _content(incoming)
    if _are_distinct_cases(current, incoming):
        return 4, both
    if shared := [line for line in incoming if line in current]:
        raise Refusal(f"both sides add `{shared[0]}` (rule 5)")
    if not current or not incoming:
        raise Refusal("one side adds only brackets and punctuation (rule 6)")
    return 7, both


def _split(text: str, marker_size: int) -> Iterator[str | Region]:
    """The text between conflicts, and the conflicts, in order."""
    marker = rf"([<|=>])(?<![^\n].)\1{{{marker_size - 1}}}(?: [^\n]*|\r)?\n"
    pieces = re.split(marker, text)
    markers, texts = "".join(pieces[1::2]), pieces[::2]
    if markers != "<|=>" * (len(markers) // 4):
        raise Refusal("the conflict markers are nested, unterminated or lack the ancestor")
    yield texts[0]
    for start in range(1, len(texts), 4):
        yield Region(*texts[start : start + 3])
        yield texts[start + 3]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _content(lines: list[str]) -> list[str]:
    return [line for line in lines if not _SCAFFOLDING.fullmatch(line)]


def _split_labels(line: str) -> tuple[set[str], str]:
    """The labels that open a line, and the code that follows them."""
    labels = set()
    while match := _LABEL.match(line):
        labels.add("".join(match[1].split()))
        line = line[match.end() :]
    return labels, _COMMENT.sub("", line).strip()


def _are_distinct_cases(first: list[str], second: list[str]) -> bool:
    if not all(side and _LABEL.match(side[0]) for side in (first, second)):
        return False
    taken = {label for line in first for label in _split_labels(line)[0]}
    return all(taken.isdisjoint(_split_labels(line)[0]) for line in second)


def _redirects_label(side: list[str], other: list[str]) -> bool:
    ends_in_label = False
    for labels, code in map(_split_labels, side):
        ends_in_label = _FALL_THROUGH.fullmatch(code) is not None and (
            ends_in_label or bool(labels)
        )
    return ends_in_label and not all(
        _FALL_THROUGH.fullmatch(code) for _, code in map(_split_labels, other)
    )
