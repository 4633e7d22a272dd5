"""Asks GitHub's REST API about pull requests and releases."""

import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from datetime import datetime
from http.client import HTTPException
from typing import TypeVar

import msgspec
from msgspec import Struct

from .errors import PinsError
from .pinfile import Pull, State

TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
MOST_LISTED_COMMITS = 250

_PAGE_SIZE = 100
_MOST_PAGES = 10  # The API refuses to go past its first 1000 releases.

Record = TypeVar("Record")


class NotFound(PinsError):
    pass


class Release(Struct):
    tag_name: str
    draft: bool = False
    published_at: datetime | None = None


class _Repository(Struct):
    full_name: str


class _Commit(Struct):
    sha: str


class Head(_Commit):
    ref: str
    repo: _Repository | None = None  # None once the author has deleted their fork.


class PullRequest(Struct):
    state: str
    head: Head
    commits: int
    merged: bool = False

    @property
    def pin_state(self) -> State:
        if self.state == "open":
            return State.OPEN
        return State.MERGED if self.merged else State.CLOSED


class GitHub:
    def __init__(self, api: str) -> None:
        self._api = api.rstrip("/")

    def pull_request(self, pull: Pull) -> PullRequest:
        return self._get(f"repos/{pull.repository}/pulls/{pull.number}", PullRequest)

    def commits(self, pull: Pull) -> list[str]:
        path = f"repos/{pull.repository}/pulls/{pull.number}/commits"
        return [commit.sha for commit in self._pages(path, list[_Commit])]

    def releases(self, repository: str) -> list[Release]:
        return list(self._pages(f"repos/{repository}/releases", list[Release]))

    def _pages(self, path: str, kind: type[list[Record]]) -> Iterator[Record]:
        for number in range(1, _MOST_PAGES + 1):
            page = self._get(f"{path}?per_page={_PAGE_SIZE}&page={number}", kind)
            yield from page
            if len(page) < _PAGE_SIZE:
                break

    def _get(self, path: str, kind: type[Record]) -> Record:
        url = f"{self._api}/{path}"
        request = urllib.request.Request(url, headers={"Accept": "application/vnd.github+json"})
        if token := next(filter(None, map(os.environ.get, TOKEN_VARIABLES)), None):
            request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return msgspec.json.decode(response.read(), type=kind)
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == 404:
                raise NotFound(f"{url} was not found") from error
            raise PinsError(f"{url}: {error}; --offline works without the API") from error
