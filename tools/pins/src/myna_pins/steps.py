"""The trail of merges that leads from a base to the assembled commit."""

from dataclasses import dataclass

from .report import PinResult


@dataclass(frozen=True)
class Step:
    """A merged pin, and the commit that its merge made."""

    pin: PinResult
    commit: str
