"""Finds the upstream commit or the earlier pins that a conflicting pin collides with."""

from bisect import bisect_left
from collections.abc import Sequence

from .errors import GitError
from .merge import Merger
from .report import Cause
from .steps import Step


def find_causes(merger: Merger, base: str, steps: Sequence[Step], pin: str) -> list[Cause]:
    """Files that are refused on the bare base are upstream's doing; the rest are the pins'."""
    refused = set(merger.merge(steps[-1].commit if steps else base, pin).refused)
    with_upstream = refused & merger.merge(base, pin).refused.keys()
    causes = [_upstream_cause(merger, base, pin, with_upstream)] if with_upstream else []

    unexplained = refused - with_upstream
    while unexplained:
        commits = [step.commit for step in steps]
        step = steps[_first_to_refuse(merger, commits, pin, unexplained)]
        files = unexplained & merger.merge(step.commit, pin).refused.keys()
        subject = merger.store.subject_of(step.pin.commit)
        causes.append(Cause(step.pin.commit, subject, step.pin.identity, sorted(files)))
        unexplained -= files
    return causes


def _upstream_cause(merger: Merger, base: str, pin: str, files: set[str]) -> Cause:
    git = merger.store.git.with_variables(GIT_LITERAL_PATHSPECS="1")
    history = ("rev-list", "--first-parent", "--reverse", base, f"^{pin}", "--")
    commits = git.text(*history, *sorted(files)).split()
    # After a rename, the commit at fault need not touch the file under the name it conflicts in.
    if not commits or not _refuses(merger, commits[-1], pin, files):
        commits = git.text(*history).split()
    commit = commits[_first_to_refuse(merger, commits, pin, files)]
    refused = files & merger.merge(commit, pin).refused.keys()
    return Cause(commit, merger.store.subject_of(commit), None, sorted(refused))


def _first_to_refuse(merger: Merger, commits: Sequence[str], pin: str, files: set[str]) -> int:
    """Bisects commits of which the last is known to refuse one of the files."""
    last = len(commits) - 1
    return bisect_left(commits, True, hi=last, key=lambda at: _refuses(merger, at, pin, files))


def _refuses(merger: Merger, commit: str, pin: str, files: set[str]) -> bool:
    try:
        return not files.isdisjoint(merger.merge(commit, pin).refused)
    except GitError:
        return False  # An old commit may lack objects or a common ancestor; later ones decide.
