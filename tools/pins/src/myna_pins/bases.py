"""Chooses the upstream tags to build on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from .errors import PinsError
from .git import Repository
from .github import Release
from .report import Base
from .settings import Upstream

_FETCHED_TAGS = "refs/myna-pins/tags/"  # Apart from the user's own, which they could overwrite.
_MOST_FALLBACKS = 6


@dataclass(frozen=True)
class Tag:
    name: str
    date: datetime
    date_source: str

    @property
    def order(self) -> tuple[datetime, list[int], str]:
        return self.date, [int(digits) for digits in re.findall(r"\d+", self.name)], self.name


class Bases:
    def __init__(
        self, repository: Repository, upstream: Upstream, releases: Sequence[Release] | None
    ) -> None:
        self._repository, self._upstream = repository, upstream
        self._prefix = _FETCHED_TAGS if upstream.remote else "refs/tags/"
        if upstream.remote and not repository.offline:
            repository.fetch(upstream.remote, f"+refs/tags/*:{_FETCHED_TAGS}*", prune=True)
        self._in_git = self._read_tags()
        if not self._in_git and repository.offline:
            self._prefix = "refs/tags/"
            self._in_git = self._read_tags()
        tags = self._in_git.values() if releases is None else _published(releases)
        self._newest_first = sorted(
            (tag for tag in tags if re.fullmatch(upstream.tag_pattern, tag.name)),
            key=lambda tag: tag.order,
            reverse=True,
        )

    def aged(self, now: datetime) -> list[Tag]:
        """The tags that are old enough, newest first. There is at least one."""
        hours, pattern = self._upstream.min_age_hours, self._upstream.tag_pattern
        tags = [tag for tag in self._newest_first if now - tag.date >= timedelta(hours=hours)]
        if not tags:
            raise PinsError(f"no tag that matches {pattern} is at least {hours:g} hours old")
        return tags

    def younger(self, now: datetime) -> list[Tag]:
        """The tags that are about to qualify, in the order in which they will."""
        chosen = self._newest_first.index(self.aged(now)[0])
        return [tag for tag in reversed(self._newest_first[:chosen]) if tag.date <= now]

    def fallbacks(self, now: datetime, last_release: str) -> list[Tag] | None:
        """Older tags down to the base of the last release; None if that base is unknown."""
        name = re.sub(r"-mix-[0-9a-f]{7}\Z", "", last_release)
        floor = next((tag for tag in self._newest_first if tag.name == name), None)
        if floor is None:
            return None
        return [tag for tag in self.aged(now)[1:] if tag.order >= floor.order][:_MOST_FALLBACKS]

    def named(self, name: str) -> Tag:
        if not re.fullmatch(self._upstream.tag_pattern, name):
            raise PinsError(f"the tag {name} does not match {self._upstream.tag_pattern}")
        tag = next((tag for tag in self._newest_first if tag.name == name), self._in_git.get(name))
        if tag is None:
            raise PinsError(f"there is no tag {name}")
        return tag

    def resolve(self, tag: Tag) -> Base:
        commit = self._repository.require_commit(self._prefix + tag.name)
        return Base(commit, tag.name, tag.date.astimezone(UTC).isoformat(), tag.date_source)

    def _read_tags(self) -> dict[str, Tag]:
        fields = "%(refname) %(taggerdate:unix) %(committerdate:unix) %(*committerdate:unix)"
        listing = self._repository.git.text("for-each-ref", f"--format={fields}", self._prefix)
        tags = {}
        for line in filter(None, listing.split("\n")):
            ref, tagged, committed, target_committed = line.split(" ")
            if seconds := tagged or committed or target_committed:
                name, date = (
                    ref.removeprefix(self._prefix),
                    datetime.fromtimestamp(int(seconds), UTC),
                )
                tags[name] = Tag(name, date, "tagger date" if tagged else "committer date")
        return tags


def with_zone(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _published(releases: Sequence[Release]) -> list[Tag]:
    return [
        Tag(release.tag_name, with_zone(release.published_at), "publication date")
        for release in releases
        if release.published_at and not release.draft
    ]
