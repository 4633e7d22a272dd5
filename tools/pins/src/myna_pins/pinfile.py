"""Pins, and the file that lists them: pr-set.json."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from .files import encode

_URL = re.compile(
    r"(?P<host>https://[\w.:-]+)/(?P<repository>\w[\w.-]*/[\w.-]+)"
    r"/pull/(?P<number>\d{1,12})/commits/(?P<commit>[0-9a-f]{40})/?",
    re.ASCII,
)


class State(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Pull:
    repository: str
    number: int


@dataclass(frozen=True)
class Pin:
    identity: str
    commit: str
    remote: str | None = None
    pull: Pull | None = None
    required: bool = True
    state: State = State.UNKNOWN
    branch: str | None = None
    branch_repository: str | None = None

    @property
    def is_skipped(self) -> bool:
        return not self.required and self.state in (State.MERGED, State.CLOSED)

    @property
    def source(self) -> str:
        return f"{self.pull.repository}#{self.pull.number}" if self.pull else self.identity


def parse_entry(entry: Any) -> Pin:
    """One element of `prs`. Raises ValueError with what is wrong with it."""
    url, required = entry, None
    if isinstance(entry, dict):
        url, required = entry.get("url"), entry.get("required")
    if not isinstance(url, str):
        raise ValueError("expected a URL, or an object with a string `url`")
    if required is not None and not isinstance(required, bool):
        raise ValueError("`required` must be true, false or null")
    match = _URL.fullmatch(url)
    if match is None:
        form = "https://HOST/OWNER/NAME/pull/NUMBER/commits/<40 lower-case hex digits>"
        raise ValueError(f"{url!r} does not have the form {form}")
    pull = Pull(match["repository"], int(match["number"]))
    return Pin(
        identity=f"{pull.repository.partition('/')[0]}#{pull.number}",
        commit=match["commit"],
        remote=f"{match['host']}/{pull.repository}",
        pull=pull,
        required=required is not False,
    )


def set_id(pins: Iterable[Pin]) -> str | None:
    lines = "".join(f"{pin.source}:{pin.commit}\n" for pin in pins if not pin.is_skipped)
    return hashlib.sha256(encode(lines)).hexdigest()[:7] if lines else None
