"""Turns the command line into what the commands work with: settings, pins, bases and a store."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec

from .assembly import Workshop
from .bases import Bases, with_zone
from .errors import PinsError
from .files import TextFile
from .git import Repository
from .github import GitHub, Release
from .obtain import mirror_ref, obtain
from .pinfile import Pin
from .pinset import PinFiles, PinSet, load_pin_set
from .report import Base, Report
from .settings import Settings, read_settings
from .store import open_store


class Session:
    def __init__(self, arguments: Namespace, report: Report) -> None:
        self.arguments, self.report = arguments, report
        self._settings_path = arguments.config or _if_present(arguments.repo / "pins.toml")
        self.settings = read_settings(self._settings_path) if self._settings_path else Settings()
        api = None if arguments.offline else self.settings.github_api
        self.host = GitHub(api) if api else None
        self._now = with_zone(arguments.now or datetime.now(UTC))

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.arguments.repo, self.arguments.offline)

    @cached_property
    def files(self) -> PinFiles:
        """A file that is named must exist; one that is not is looked for beside the others."""
        arguments, settings = self.arguments, self.settings
        folder = self._settings_path.parent if self._settings_path else arguments.repo
        pins = arguments.pin_file or _named_or_present(folder, settings.pin_file, "pr-set.json")
        if pins is None and self._settings_path is None:
            raise PinsError(f"no pr-set.json or pins.toml in {folder}: pass --pin-file or --pin")
        features = arguments.feature_file or _named_or_present(
            pins.parent if pins and not settings.feature_file else folder,
            settings.feature_file,
            "feature-checks.json",
        )
        return PinFiles(self._settings_path, pins, features)

    def lint(self) -> PinSet:
        """The set, with its problems and notices entered in the report."""
        if self.arguments.pin:
            pin_set = PinSet(self._pins_from_arguments())
        else:
            pin_set = load_pin_set(self.files, self.settings, self.host)
        self.report.problems += pin_set.problems
        self.report.notices += pin_set.notices
        self.report.ran("lint")
        return pin_set

    def bases(self) -> list[Base]:
        """The bases that the command line asks for; the first is the main one."""
        arguments = self.arguments
        bases = [self._base_named(revision) for revision in arguments.base]
        tags = [self._tags.named(name) for name in arguments.tag]
        if not bases and not tags:
            tags = self._tags.aged(self._now)[:1]
            tags += self._tags.younger(self._now) if arguments.window else []
        return bases + [self._tags.resolve(tag) for tag in tags]

    def one_base(self) -> Base:
        base, *others = self.bases()
        if others:
            raise PinsError(f"{self.report.command} takes a single base")
        return base

    def fallbacks(self) -> Iterator[Base]:
        arguments = self.arguments
        if arguments.last_release and not arguments.base and not arguments.tag:
            tags = self._tags.fallbacks(self._now, arguments.last_release)
            if tags is None:
                self.report.notices.append(
                    f"no older tag is tried: the base of {arguments.last_release} is unknown"
                )
            yield from map(self._tags.resolve, tags or ())

    @contextmanager
    def workshop(self, pins: Sequence[Pin]) -> Iterator[Workshop]:
        repository, mirror = self.repository, self.settings.mirror
        missing = obtain(repository, pins, mirror)
        commits = {pin.commit for pin in pins if not pin.is_skipped} - missing.keys()
        if self.arguments.push_mirror:
            if mirror is None:
                raise PinsError("--push-mirror needs `mirror` in the settings")
            if commits:
                repository.push(mirror, [f"{commit}:{mirror_ref(commit)}" for commit in commits])
        with open_store(repository) as store:
            yield Workshop.open(store, self.settings, missing, self.arguments.allow_drop)

    @cached_property
    def _tags(self) -> Bases:
        return Bases(self.repository, self.settings.upstream, self._releases())

    def _releases(self) -> list[Release] | None:
        if path := self.arguments.releases:
            try:
                return msgspec.convert(TextFile.read(path).parse_json(), list[Release])
            except msgspec.ValidationError as error:
                raise PinsError(f"{path}: {error}") from error
        name = self.settings.upstream.repository
        return self.host.releases(name) if self.host and name else None

    def _base_named(self, revision: str) -> Base:
        commit = self.repository.find_commit(revision)
        if commit is None and self.settings.upstream.remote:
            return self._tags.resolve(self._tags.named(revision))
        is_tag = self.repository.find_commit(f"refs/tags/{revision}") == commit
        return Base(
            commit or self.repository.require_commit(revision), revision if is_tag else None
        )

    def _pins_from_arguments(self) -> list[Pin]:
        commits = [self.repository.find_commit(name) or name for name in self.arguments.pin]
        return [Pin(commit[:12], commit) for commit in commits]


def _if_present(path: Path) -> Path | None:
    return path if path.exists() else None


def _named_or_present(folder: Path, name: str | None, usual_name: str) -> Path | None:
    return folder / name if name else _if_present(folder / usual_name)
