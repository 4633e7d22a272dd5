"""A scratch repository that borrows the user's objects and none of the user's settings.

Every merge and diff runs here, out of reach of hooks, rerere, merge drivers, attributes, replace
refs and line-ending conversion. That is why equal inputs give equal commits on every machine.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .errors import GitError
from .files import decode, encode
from .git import Git, Repository, split_fields

# Far longer than any marker-like line that a file holds by itself.
MARKER_SIZE = 509

_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.fsync": "none",
    "core.looseCompression": "0",
    "maintenance.auto": "false",
    "merge.conflictStyle": "diff3",
    "user.email": "myna-pins@localhost",
    "user.name": "myna-pins",
}
_KEPT_VARIABLES = ("GIT_ALLOW_PROTOCOL", "GIT_ASKPASS", "GIT_EXEC_PATH", "GIT_SS", "GIT_TERMINAL")
_TRANSPORT_SETTINGS = r"^(remote|credential|http|url|protocol)\.|^core\.sshcommand$"


@dataclass(frozen=True)
class Blob:
    id: str
    data: bytes

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.data[:8000]  # Git's own rule.


class Store:
    def __init__(self, repository: Repository, git: Git, reader: subprocess.Popen[bytes]) -> None:
        self.repository = repository
        self.git = git
        self._reader = reader
        self._lock = threading.Lock()  # Threads share the reader and the scratch index.
        self._files: dict[tuple[str, str], Blob | None] = {}
        self._blobs: dict[str, Blob] = {}
        self._modes: dict[str, dict[str, str]] = {}
        self._renames: dict[tuple[str, str], dict[str, str]] = {}

    def read(self, revision: str, path: str) -> Blob | None:
        """The file at `path`, or None where there is none. `revision` is an id, never a ref."""
        with self._lock:
            if (revision, path) not in self._files:
                blob = self._read(revision, path)
                self._files[revision, path] = blob and self._blobs.setdefault(blob.id, blob)
            return self._files[revision, path]

    def _read(self, revision: str, path: str) -> Blob | None:
        assert self._reader.stdin and self._reader.stdout
        self._reader.stdin.write(encode(f"{revision}:{path}\0"))
        self._reader.stdin.flush()
        header = self._reader.stdout.readline()
        if not header:
            raise GitError(f"git could not read {path} at {revision}")
        if header.startswith(encode(f"{revision}:")):  # The request comes back, then "missing".
            for _ in range(path.count("\n")):
                self._reader.stdout.readline()
            return None
        object_id, kind, *size = decode(header).split()
        data = self._reader.stdout.read(int(size[0]) + 1)[:-1] if size else b""
        return Blob(object_id, data) if kind == "blob" else None

    def modes(self, revision: str) -> dict[str, str]:
        """Every path of a tree, with its mode."""
        if revision not in self._modes:
            entries = split_fields(self.git.text("ls-tree", "-r", "-z", revision))
            self._modes[revision] = {entry.split("\t", 1)[1]: entry[:6] for entry in entries}
        return self._modes[revision]

    def changed_paths(self, old: str, new: str) -> list[str]:
        return split_fields(self.git.text("diff-tree", "-r", "-z", "--name-only", old, new))

    def renamed(self, path: str, old: str, new: str) -> str:
        """The name in `new` of the file that `old` has at `path`."""
        if self.read(new, path) or not self.read(old, path):
            return path
        if (old, new) not in self._renames:
            options = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
            fields = split_fields(self.git.text("diff-tree", *options, old, new))
            self._renames[old, new] = dict(zip(fields[1::3], fields[2::3], strict=True))
        return self._renames[old, new].get(path, path)

    def paths_with_words(self, revision: str, words: Iterable[str], globs: list[str]) -> list[str]:
        patterns = [f"-e{word}" for word in words]
        found = patterns and self.git.query("grep", "-lzwF", *patterns, revision, "--", *globs)
        return [name.removeprefix(f"{revision}:") for name in split_fields(found or "")]

    def tree_of(self, commit: str) -> str:
        return self.git.text("rev-parse", f"{commit}^{{tree}}")

    def subject_of(self, commit: str) -> str:
        return self.git.text("log", "-1", "--format=%s", commit)

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self.git.query("merge-base", "--is-ancestor", ancestor, descendant) is not None

    def merge_bases(self, first: str, second: str) -> list[str]:
        return (self.git.query("merge-base", "--all", first, second) or "").split()

    def replace_files(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """A tree like `tree`, with new contents for some of its files."""
        entries = ""
        for path, data in contents.items():
            blob = self.git.text("hash-object", "-w", "--stdin", stdin=data)
            entries += f"{self.modes(tree)[path]} {blob}\t{path}\0"
        with self._lock:
            self.git.run("read-tree", tree)
            self.git.run("update-index", "-z", "--index-info", stdin=encode(entries))
            return self.git.text("write-tree", "--missing-ok")

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """Dated like its newest parent: reproducible, yet in order for git's history walks."""
        times = self.git.text("log", "--no-walk", "--format=%ct", *parents).split()
        date = f"@{max(map(int, times))} +0000"
        git = self.git.with_variables(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
        options = [word for parent in parents for word in ("-p", parent)]
        return git.text("commit-tree", *options, tree, stdin=encode(message))

    def export(self, commit: str, known: Iterable[str]) -> None:
        """Copies into the user's repository what `commit` adds to the commits `known` there."""
        revisions = encode("".join([f"{commit}\n", *(f"^{other}\n" for other in known)]))
        options = ("--revs", "--local", "--window=0", "--missing=allow-any", "--stdout")
        pack = self.git.run("pack-objects", *options, stdin=revisions)
        self.repository.git.run("unpack-objects", "-q", stdin=pack)

    def check_out(self, commit: str, folder: Path) -> Git:
        """Makes `folder` a separate repository, at a commit that the user's repository has."""
        folder.mkdir(parents=True)
        git = Git(folder, self.git.environment)
        _initialise(git, folder / ".git", self.repository)
        git.run("checkout", "--quiet", "--detach", commit)
        return git


@contextmanager
def open_store(repository: Repository) -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="myna-pins-") as name:
        folder = Path(name)
        git = Git(folder, _isolated_environment(repository))
        _initialise(git, folder, repository, "--bare")
        (folder / "info").mkdir(exist_ok=True)
        (folder / "info" / "attributes").write_text(f"* conflict-marker-size={MARKER_SIZE}\n")
        with subprocess.Popen(
            ["git", "-C", folder, "cat-file", "--batch", "-z"],
            env=git.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as reader:
            yield Store(repository, git, reader)


def _initialise(git: Git, git_folder: Path, lender: Repository, *options: str) -> None:
    git.run("init", "--quiet", "--template=", f"--object-format={lender.object_format}", *options)
    (git_folder / "objects" / "info" / "alternates").write_bytes(bytes(lender.objects) + b"\n")
    if (shallow := lender.path_of("shallow")).exists():
        shutil.copy(shallow, git_folder)


def _isolated_environment(repository: Repository) -> dict[str, str]:
    environment = {
        name: value
        for name, value in repository.git.environment.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    settings = [*_SETTINGS.items(), *_partial_clone_settings(repository)]
    for index, (key, value) in enumerate(settings):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment | {
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
    }


def _partial_clone_settings(repository: Repository) -> list[tuple[str, str]]:
    """A partial clone fetches files on demand, so its way to the remote has to come along."""
    listing = repository.git.query("config", "-z", "--get-regexp", _TRANSPORT_SETTINGS) or ""
    entries = [entry.partition("\n") for entry in split_fields(listing)]
    settings = [(key, value if has_value else "true") for key, has_value, value in entries]
    return settings if any(key.endswith(".promisor") for key, _ in settings) else []
