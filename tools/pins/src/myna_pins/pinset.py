"""Loads a pin set from its files, and validates it. Every problem is collected, not raised."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from .features import Features, parse_features
from .files import TextFile
from .github import MOST_LISTED_COMMITS, GitHub, NotFound
from .pinfile import Pin, State, parse_entry
from .settings import Settings


@dataclass(frozen=True)
class PinFiles:
    """Where a set is stored. None stands for a file that the set does without."""

    settings: Path | None
    pins: Path | None
    features: Path | None


@dataclass
class PinSet:
    pins: list[Pin] = field(default_factory=list)
    features: Features | None = None
    malformed: list[str] = field(default_factory=list)
    inconsistent: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        return self.malformed + self.inconsistent


def load_pin_set(files: PinFiles, settings: Settings, host: GitHub | None) -> PinSet:
    result = PinSet()
    if files.pins:
        _read_pin_file(files.pins, settings, result)
    result.pins += [
        Pin(pin.name, pin.commit, pin.remote, branch=pin.branch) for pin in settings.pins
    ]
    for identity, copies in Counter(pin.identity.lower() for pin in result.pins).items():
        if copies > 1:
            result.inconsistent.append(f"{identity} is pinned {copies} times")
    if files.features:
        _read_feature_file(files.features, settings, result)
    for identity in sorted({w.pin for w in settings.waivers} - {p.identity for p in result.pins}):
        result.notices.append(f"a waiver names {identity}, which is not pinned")
    if host:
        result.pins = [_ask_host(host, pin, result) for pin in result.pins]
    return result


def _read_pin_file(path: Path, settings: Settings, result: PinSet) -> None:
    document = TextFile.read(path).parse_json()
    if not isinstance(document, dict) or not isinstance(document.get("prs"), list):
        result.malformed.append(f"{path.name}: expected an object with an array `prs`")
        return
    for index, entry in enumerate(document["prs"]):
        try:
            pin = parse_entry(entry)
        except ValueError as error:
            result.malformed.append(f"{path.name}: prs[{index}]: {error}")
            continue
        if settings.sources and pin.pull:
            pin = replace(pin, remote=settings.source_of(pin.pull.repository))
            if pin.remote is None:
                result.inconsistent.append(f"{pin.source} is not from a repository in `sources`")
        result.pins.append(pin)


def _read_feature_file(path: Path, settings: Settings, result: PinSet) -> None:
    problems: list[str] = []
    result.features = features = parse_features(TextFile.read(path).parse_json(), problems)
    result.malformed += [f"{path.name}: {problem}" for problem in problems]
    result.inconsistent += [
        f"{path.name}: {gap}" for gap in features.coverage_problems(result.pins)
    ]
    for identity in features.strays(result.pins):
        result.notices.append(f"{path.name} names {identity}, which is not pinned")
    checks = [check for feature in features.features.values() for check in feature.checks]
    kinds = {str(check.get("kind")) for check in checks}
    for kind in sorted(kinds - settings.probes.keys()) if settings.probes else ():
        result.notices.append(f"{path.name}: no probe is defined for the kind {kind}")


def _ask_host(host: GitHub, pin: Pin, result: PinSet) -> Pin:
    if pin.pull is None or pin.remote is None:
        return pin
    try:
        request = host.pull_request(pin.pull)
    except NotFound:
        result.inconsistent.append(f"{pin.source} does not exist")
        return pin
    head, state = request.head, request.pin_state
    answered = replace(
        pin,
        state=state,
        branch=head.ref,
        branch_repository=head.repo.full_name if head.repo else None,
    )
    if answered.is_skipped:
        return answered

    if state != State.OPEN:
        fate = "merged" if state == State.MERGED else "closed unmerged"
        result.notices.append(f"{pin.identity}: the pull request was {fate}; it stays pinned")
    if head.sha != pin.commit:
        result.notices.append(f"{pin.identity}: the pull request has moved to {head.sha[:12]}")
        if request.commits > MOST_LISTED_COMMITS:
            result.notices.append(f"{pin.identity}: too many commits to look for the pinned one")
        elif pin.commit not in host.commits(pin.pull):
            result.inconsistent.append(f"{pin.commit} is not a commit of {pin.source}")
    return answered
