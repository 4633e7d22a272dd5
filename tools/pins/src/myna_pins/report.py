"""What a run found. These records are the JSON report, so fields may be added but never removed."""

from dataclasses import asdict, dataclass, field
from enum import IntEnum, StrEnum
from typing import Any


class Exit(IntEnum):
    PASSED = 0
    NEEDS_A_PERSON = 1
    NO_VERDICT = 2


class Outcome(StrEnum):
    CLEAN = "clean"
    ADDITIVE = "additive"
    CONFLICT = "conflict"
    UPSTREAM = "upstream"
    CONTAINED = "contained"
    SILENT_DAMAGE = "silent_damage"
    SKIPPED = "skipped"
    MISSING = "missing"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    DEFERRED = "deferred"


@dataclass(frozen=True)
class Base:
    commit: str
    tag: str | None = None
    date: str | None = None
    date_source: str | None = None

    @property
    def name(self) -> str:
        return self.tag or self.commit[:12]


@dataclass(frozen=True)
class Resolution:
    path: str
    line: int
    rule: int
    current: str
    incoming: str
    result: str


@dataclass(frozen=True)
class Cause:
    """The upstream commit (`pin` is None) or the earlier pin that a pin conflicts with."""

    commit: str
    subject: str
    pin: str | None
    files: list[str]


@dataclass
class LineCounts:
    tracked: int = 0
    tracked_in_base: int = 0
    novel: int = 0
    novel_in_base: int = 0


@dataclass(frozen=True)
class Loss:
    """A part of a pin's contract that the assembled tree breaks."""

    kind: str  # "file", "symbol", "lines" or "deletion"
    path: str
    kept: int
    total: int
    first: str
    removed_by: str | None = None


@dataclass
class PinResult:
    identity: str
    commit: str
    state: str
    outcome: Outcome | None = None  # None until a command tries the merge.
    exit_code: Exit = Exit.PASSED
    provisional: bool = False
    files: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    resolvable: list[str] = field(default_factory=list)
    resolutions: list[Resolution] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    evidence: str | None = None
    lines: LineCounts | None = None
    lacking: dict[str, list[str]] = field(default_factory=dict)
    losses: list[Loss] = field(default_factory=list)
    failed_stage: str | None = None

    def fail(self, stage: str, reason: str, code: Exit = Exit.NEEDS_A_PERSON) -> None:
        self.failed_stage = self.failed_stage or stage
        self.exit_code = max(self.exit_code, code)
        self.reasons.append(reason)

    def damage(self, stage: str, path: str, reason: str) -> None:
        if self.outcome != Outcome.SILENT_DAMAGE:
            self.outcome, self.files = Outcome.SILENT_DAMAGE, []
        self.files = sorted({*self.files, path})
        self.fail(stage, reason)


@dataclass(frozen=True)
class Finding:
    check: str
    path: str
    line: int
    message: str
    pin: str | None = None
    in_pin_alone: bool | None = None


@dataclass
class Run:
    """One pin set on one base."""

    base: Base | None = None
    set_id: str | None = None
    release: str | None = None
    commit: str | None = None
    tree: str | None = None
    pins: list[PinResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    files_scanned: int | None = None
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> Exit:
        own = Exit.NEEDS_A_PERSON if self.problems or self.findings else Exit.PASSED
        return max([own, *(pin.exit_code for pin in self.pins)])


@dataclass(frozen=True)
class CheckResult:
    kind: str
    status: Status
    cases: int
    detail: str


@dataclass(frozen=True)
class FeatureResult:
    name: str
    owner: str | None
    status: Status
    checks: list[CheckResult]


@dataclass(frozen=True)
class SuiteResult:
    name: str
    passed_on_base: int
    passed: int
    lost: list[str]


@dataclass
class Proposal:
    """The merge of a base into a pin, offered as the new pin."""

    pin: str
    old_commit: str
    new_commit: str | None = None
    resolutions: list[Resolution] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    lines_gained: dict[str, list[str]] = field(default_factory=dict)
    lines_lost: dict[str, list[str]] = field(default_factory=dict)
    pushed: bool = False
    written: bool = False


@dataclass
class Report:
    command: str
    stages_not_run: list[str]
    run: Run = field(default_factory=Run)
    other_runs: list[Run] = field(default_factory=list)
    rejected_runs: list[Run] = field(default_factory=list)
    contracts: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    features: list[FeatureResult] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)
    suites: list[SuiteResult] = field(default_factory=list)
    proposal: Proposal | None = None
    carried: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    error: str | None = None

    def ran(self, *stages: str) -> None:
        self.stages_not_run = [stage for stage in self.stages_not_run if stage not in stages]

    @property
    def exit_code(self) -> Exit:
        if self.error:
            return Exit.NO_VERDICT
        own = Exit.NEEDS_A_PERSON if self.problems else Exit.PASSED
        return max(own, self.run.exit_code, *(run.exit_code for run in self.other_runs))

    def to_json(self) -> dict[str, Any]:
        """The main run's fields stand at the top level, where scripts look for them."""
        fields = asdict(self)
        run = fields.pop("run")
        for shared in ("notices", "problems"):
            run[shared] = fields.pop(shared) + run[shared]
        return {"schema": 1, "exit_code": self.exit_code, **run, **fields}
