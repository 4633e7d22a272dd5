"""The file that says how each pin's feature is demonstrated: feature-checks.json."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from .pinfile import Pin

Check = dict[str, Any]


class Feature(msgspec.Struct):
    checks: Annotated[list[Check], msgspec.Meta(min_length=1)]
    owner: str | None = None


@dataclass
class Features:
    features: dict[str, Feature] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)

    @property
    def owners(self) -> set[str]:
        return {feature.owner for feature in self.features.values() if feature.owner is not None}

    def coverage_problems(self, pins: Sequence[Pin]) -> Iterator[str]:
        for identity in sorted(self.owners & self.unchecked.keys()):
            yield f"{identity} both owns a feature and is listed as unchecked"
        for pin in pins:
            if pin.identity not in self.owners and pin.identity not in self.unchecked:
                yield f"{pin.identity} owns no feature and is not listed as unchecked"

    def strays(self, pins: Sequence[Pin]) -> list[str]:
        return sorted({*self.owners, *self.unchecked} - {pin.identity for pin in pins})


def parse_features(document: Any, problems: list[str]) -> Features:
    """Keeps what is valid, and adds a line to `problems` for each part that is not."""
    result = Features()
    if not isinstance(document, dict) or not isinstance(document.get("features"), dict):
        problems.append("expected an object with an object `features`")
        return result
    if document.get("schema", 1) != 1:
        problems.append(f"schema {document['schema']!r} is unknown; this release reads schema 1")

    for name, entry in document["features"].items():
        try:
            result.features[name] = feature = msgspec.convert(entry, Feature)
        except msgspec.ValidationError as error:
            problems.append(f"feature {name}: {error}")
            continue
        if not all(isinstance(check.get("kind"), str) for check in feature.checks):
            problems.append(f"feature {name}: every check needs a string `kind`")

    unchecked = document.get("unchecked")
    if isinstance(unchecked, dict):
        result.unchecked = unchecked
    elif unchecked is not None:
        problems.append("`unchecked` must be an object that gives a reason for each pin")
    for identity, reason in result.unchecked.items():
        if not isinstance(reason, str) or not reason.strip():
            problems.append(f"unchecked {identity}: the reason must be some text")
    return result
