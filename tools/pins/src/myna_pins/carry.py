"""Compares our copy of someone else's pull request with the versions that it has had."""

from .files import decode
from .git import split_fields
from .store import Store


def compare_copy(store: Store, base: str, copy: str, head: str) -> dict[str, str]:
    """For each file that either side touches: superseded, diverged, omitted or deleted."""
    ours, theirs = _touched(store, base, copy), _touched(store, base, head)
    versions = _versions(store, base, head)
    states = {}
    for path in sorted(ours | theirs):
        in_copy, in_head = path in store.modes(copy), path in store.modes(head)
        blob = store.read(copy, path)
        if not in_copy:
            states[path] = "omitted" if in_head else "deleted"
        elif blob and (path, blob.id) in versions:
            states[path] = "superseded" if in_head else "deleted"
        else:
            states[path] = "diverged"
    return states


def _touched(store: Store, base: str, commit: str) -> set[str]:
    return set(store.changed_paths(store.git.text("merge-base", base, commit), commit))


def _versions(store: Store, base: str, head: str) -> set[tuple[str, str]]:
    """Every file content that a commit of the pull request produced, as path and blob id."""
    commits = store.git.run("rev-list", head, f"^{base}")
    options = ("--stdin", "-r", "-m", "-z", "--raw", "--no-commit-id")
    fields = split_fields(decode(store.git.run("diff-tree", *options, stdin=commits)))
    return {
        (path, summary.split()[3]) for summary, path in zip(fields[::2], fields[1::2], strict=True)
    }
