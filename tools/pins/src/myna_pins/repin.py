"""Merges a new base into a pin, and proposes the result as the new pin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .assembly import Workshop
from .contract import Contract
from .edits import write_commit
from .errors import PinsError
from .git import Repository
from .obtain import mirror_ref
from .pinfile import Pin, State
from .pinset import PinFiles
from .report import Base, Exit, Proposal, Report, Run
from .simulate import STAGES, simulate


class Blocked(Exception):
    """The repin needs a person. The message says why."""


@dataclass(frozen=True)
class RepinOptions:
    work_dir: Path | None
    push: bool
    write: bool


class Repin:
    def __init__(self, workshop: Workshop, base: Base, pin: Pin, report: Report) -> None:
        self._workshop, self._store = workshop, workshop.store
        self._repository = workshop.store.repository
        self._base, self._pin, self._report = base, pin, report
        self._proposal = report.proposal = Proposal(pin.identity, pin.commit)

    def run(self, pins: Sequence[Pin], files: PinFiles, options: RepinOptions) -> None:
        pin, proposal = self._pin, self._proposal
        remote, branch = self._our_branch()
        if pin.commit in self._workshop.missing:
            raise Blocked(self._workshop.missing[pin.commit])
        if self._store.is_ancestor(self._base.commit, pin.commit):
            raise Blocked(f"it already contains {self._base.name}")
        if self._store.is_ancestor(pin.commit, self._base.commit):
            raise Blocked(f"{self._base.name} already contains it: drop it")
        head = self._repository.branch_head(remote, branch)
        commit = self._merge(options.work_dir)
        if head not in (pin.commit, commit):
            raise Blocked(
                f"the branch {branch} is at {head}, so unreviewed commits would ride along"
                if head
                else f"{remote} has no branch {branch}"
            )
        if commit is None:
            raise Blocked(self._hand_over(options.work_dir))

        proposal.new_commit = commit
        self._repository.write_refs({f"refs/myna-pins/repins/{pin.commit}": commit})
        self._compare_contracts(commit)
        self._simulate_set(pins, commit)
        if options.push and head != commit:
            refs = (f"refs/heads/{branch}", mirror_ref(commit))
            self._repository.push(remote, [f"{commit}:{ref}" for ref in refs])
            proposal.pushed = True
        if options.write:
            if head != commit and not proposal.pushed:
                raise Blocked(f"push {commit} to {branch} before the pin changes, or pass --push")
            write_commit(files, pin, commit)
            proposal.written = True

    def _our_branch(self) -> tuple[str, str]:
        pin, settings = self._pin, self._workshop.settings
        if pin.state in (State.MERGED, State.CLOSED):
            raise Blocked(f"its pull request is {pin.state}")
        remote = pin.remote
        if pin.pull:
            # Without the host's word, the branch is looked for where the pull request is.
            home = pin.pull.repository if pin.state == State.UNKNOWN else pin.branch_repository
            if home is None or home.lower() not in map(str.lower, settings.owned):
                raise Blocked(f"its branch is in {home or 'a deleted fork'}, which is not `owned`")
            if home.lower() != pin.pull.repository.lower():
                remote = settings.source_of(home)
            if pin.state == State.UNKNOWN:
                self._report.notices.append(f"{pin.identity}: its pull request may not be open")
        if remote is None:
            raise Blocked("the settings give no remote for its branch")
        if pin.branch is None:
            raise Blocked("its branch is unknown: name it with --branch")
        return remote, pin.branch

    def _merge(self, work_dir: Path | None) -> str | None:
        """The automatic merge, else the one that a person made in `work_dir`, else None."""
        pin, base = self._pin.commit, self._base.commit
        merge = self._workshop.merger.merge(pin, base)
        self._proposal.refused = merge.refused
        if merge.tree:
            self._proposal.resolutions = merge.resolutions
            commit = self._store.commit(merge.tree, [pin, base], self._message())
            self._store.export(commit, [pin, base])
            return commit
        return self._collect(work_dir) if work_dir and work_dir.exists() else None

    def _hand_over(self, work_dir: Path | None) -> str:
        """Leaves the merge half done in a separate repository, and says what to do next."""
        if work_dir is None:
            return "it conflicts: pass --work-dir to resolve the merge in a new folder"
        git = self._store.check_out(self._pin.commit, work_dir)
        git.query("merge", "--no-commit", "--no-ff", "-m", self._message(), self._base.commit)
        resolved = self._workshop.merger.merge(self._pin.commit, self._base.commit).resolved
        for path, data in resolved.items():
            (work_dir / path).write_bytes(data)
            git.run("update-index", "--add", "--", path)
        return f"it conflicts: resolve and commit the merge in {work_dir}, then run this again"

    def _collect(self, work_dir: Path) -> str:
        if not (work_dir / ".git").exists():
            raise PinsError(f"{work_dir} exists, and holds no merge; name a new folder")
        commit = Repository(work_dir).require_commit("HEAD")
        if commit == self._pin.commit:
            raise Blocked(f"the merge in {work_dir} is not committed yet")
        self._repository.fetch(str(work_dir), "HEAD")
        if not all(
            self._store.is_ancestor(c, commit) for c in (self._pin.commit, self._base.commit)
        ):
            raise Blocked(f"{work_dir} does not hold a merge of {self._base.name} into the pin")
        return commit

    def _compare_contracts(self, commit: str) -> None:
        old = self._workshop.contracts.derive(self._pin.commit, self._base.commit)
        new = self._workshop.contracts.derive(commit, self._base.commit)
        self._proposal.lines_gained = _lines_only_in(new, old)
        self._proposal.lines_lost = _lines_only_in(old, new)

    def _simulate_set(self, pins: Sequence[Pin], commit: str) -> None:
        """Other pins may be stale too; that must not keep this one from being repaired."""
        identity = self._pin.identity
        proposed = [
            replace(pin, commit=commit) if pin.identity == identity else pin for pin in pins
        ]
        run = simulate(self._workshop, self._base, proposed)
        self._report.ran(*STAGES)
        self._report.run = run
        if run.exit_code != Exit.PASSED:
            already = _failed(simulate(self._workshop, self._base, pins)) - {identity}
            if broken := sorted(_failed(run) - already):
                raise Blocked(f"with the new commit, the set fails at {', '.join(broken)}")

    def _message(self) -> str:
        return f"Merge {self._base.name} into {self._pin.identity}\n"


def _failed(run: Run) -> set[str]:
    return {pin.identity for pin in run.pins if pin.exit_code != Exit.PASSED}


def _lines_only_in(contract: Contract, other: Contract) -> dict[str, list[str]]:
    differences = {
        path: file.added - other.files[path].added if path in other.files else file.added
        for path, file in contract.files.items()
    }
    return {path: list(lines.elements()) for path, lines in differences.items() if lines}
