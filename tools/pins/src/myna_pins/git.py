"""Runs git, and holds all that is done to the user's own repository and its remotes.

That repository gains objects, and refs under refs/pins/ and refs/myna-pins/. Nothing else in it
changes.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .errors import GitError, PinsError
from .files import decode, encode

_OLDEST_GIT = (2, 38)  # The first with `merge-tree --write-tree`.

# Git sets these for its hooks and aliases; they would redirect us to another repository.
_LOCATION_VARIABLES = {
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
}
_WITHOUT_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def inherited_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}


@dataclass(frozen=True)
class Git:
    """The git command, bound to a folder and an environment."""

    folder: Path
    environment: Mapping[str, str]

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", "-C", self.folder, *arguments],
                env=self.environment,
                input=stdin,
                capture_output=True,
            )
        except OSError as error:
            raise GitError(f"cannot run git: {error.strerror}") from error

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = self.attempt(*arguments, stdin=stdin)
        if result.returncode != 0:
            raise failure(result)
        return result.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return decode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def query(self, *arguments: str) -> str | None:
        """The output of a command whose exit status 1 means "no", or None for that answer."""
        result = self.attempt(*arguments)
        if result.returncode not in (0, 1):
            raise failure(result)
        return decode(result.stdout).removesuffix("\n") if result.returncode == 0 else None

    def with_variables(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.environment, **variables})


def failure(result: subprocess.CompletedProcess[bytes]) -> GitError:
    message = decode(result.stderr).strip() or f"exit status {result.returncode}"
    return GitError(f"git: {message}")


def split_fields(output: str) -> list[str]:
    """The fields of output that git wrote with -z."""
    return output.split("\0")[:-1]


class Repository:
    """The user's repository, with the user's configuration, so that remotes work as usual."""

    def __init__(self, folder: Path, offline: bool = False) -> None:
        self.offline = offline
        self.git = Git(folder.resolve(), inherited_environment()).with_variables(
            LC_ALL="C", GIT_TERMINAL_PROMPT="0", GIT_NO_REPLACE_OBJECTS="1"
        )
        if offline:
            self.git = self.git.with_variables(GIT_ALLOW_PROTOCOL="file")
        version = self.git.text("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise PinsError(f"git 2.38 or later is needed, and this is {version}")
        self.objects = self.path_of("objects")
        self.object_format = self.git.text("rev-parse", "--show-object-format")

    def path_of(self, name: str) -> Path:
        return Path(self.git.text("rev-parse", "--path-format=absolute", "--git-path", name))

    def find_commit(self, revision: str) -> str | None:
        name = f"{revision}^{{commit}}"
        result = self.git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        return decode(result.stdout).strip() if result.returncode == 0 else None

    def require_commit(self, revision: str) -> str:
        commit = self.find_commit(revision)
        if commit is None:
            raise PinsError(f"{revision} names no commit in {self.git.folder}")
        return commit

    def write_refs(self, refs: Mapping[str, str]) -> None:
        commands = "".join(f"update {name} {commit}\n" for name, commit in refs.items())
        self.git.run(*_WITHOUT_HOOKS, "update-ref", "--stdin", stdin=encode(commands))

    def fetch(self, remote: str, refspec: str, prune: bool = False) -> None:
        self.git.run(
            *_WITHOUT_HOOKS,
            *("-c", "fetch.pruneTags=false", "-c", "fetch.writeCommitGraph=false"),
            "fetch",
            "--prune" if prune else "--no-prune",
            *("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"),
            *("--no-auto-maintenance", "--refmap=", "--", remote, refspec),
        )

    def branch_head(self, remote: str, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        listing = self.git.text("ls-remote", "--", remote, ref).splitlines()
        return next((line.split("\t")[0] for line in listing if line.endswith(f"\t{ref}")), None)

    def push(self, remote: str, refspecs: Iterable[str]) -> None:
        """Never forces. The user's hooks run, since they may guard what is published."""
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
        self.git.run("push", *options, "--", remote, *refspecs)
