"""Excuses the losses and findings that the settings accept for a stated reason."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from .settings import Waiver


class Waivers:
    def __init__(self, waivers: Sequence[Waiver], notices: list[str]) -> None:
        self._waivers = waivers
        self._notices = notices

    def excuse(self, pin: str | None, path: str, text: str) -> bool:
        """Every waiver that takes effect is announced, once for each file."""
        for waiver in self._waivers:
            if waiver.pin == pin and fnmatchcase(path, waiver.path) and waiver.text in text:
                notice = f"{pin}: waived in {path}: {waiver.reason}"
                if notice not in self._notices:
                    self._notices.append(notice)
                return True
        return False
