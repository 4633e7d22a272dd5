"""Brings the pinned commits into the repository, and keeps them there under mirror refs."""

import os
from collections.abc import Sequence

from .errors import GitError
from .git import Repository
from .pinfile import Pin


def mirror_ref(commit: str) -> str:
    return f"refs/pins/{commit}"


def obtain(repository: Repository, pins: Sequence[Pin], mirror: str | None) -> dict[str, str]:
    """Returns the commits that could not be had, each with the reason."""
    wanted = [pin for pin in pins if not pin.is_skipped]
    missing = {
        pin.commit: reason
        for pin in wanted
        if not repository.find_commit(pin.commit) and (reason := _fetch(repository, pin, mirror))
    }
    if os.access(repository.objects, os.W_OK):
        present = {pin.commit for pin in wanted} - missing.keys()
        repository.write_refs({mirror_ref(commit): commit for commit in present})
    return missing


def _fetch(repository: Repository, pin: Pin, mirror: str | None) -> str | None:
    reasons = ["the repository does not have this commit"]
    for remote, name in ((pin.remote, pin.commit), (mirror, mirror_ref(pin.commit))):
        if remote and not repository.offline:
            try:
                repository.fetch(remote, name)
            except GitError as error:
                reasons.append(str(error))
            if repository.find_commit(pin.commit):
                return None
    return "; ".join(reasons)
