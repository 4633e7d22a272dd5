"""The settings file, pins.toml."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from .errors import PinsError
from .files import TextFile

Text = Annotated[str, Meta(pattern=r"\S")]
Command = Annotated[list[str], Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0)]

PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")


class Table(Struct, forbid_unknown_fields=True):
    """A misspelt key would switch a check off unnoticed, so unknown keys are errors."""


class Upstream(Table):
    remote: str | None = None
    repository: str | None = None
    tag_pattern: str = r"[bv]?\d+(\.\d+)*"
    min_age_hours: Annotated[float, Meta(ge=0, le=1e6)] = 6

    def __post_init__(self) -> None:
        _compile(self.tag_pattern)


class PlainPin(Table):
    name: str
    commit: str
    remote: str | None = None
    branch: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\S+", self.name):
            raise ValueError(f"a pin's name is one word without spaces, unlike {self.name!r}")
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", self.commit):
            raise ValueError(f"{self.commit!r} is not a whole commit id in lower case")


class ContractRules(Table):
    symbol_prefixes: list[Text] = []
    required_share: Annotated[float, Meta(ge=0, le=1)] = 1.0


class CheckRules(Table):
    include: list[str] = field(default_factory=lambda: ["*"])
    exclude: list[str] = []


class RepairedCount(Table):
    version: str | None = None


class Waiver(Table):
    pin: str
    path: str
    reason: Text
    text: str = ""


class Build(Table):
    commands: Annotated[list[Command], Meta(min_length=1)]
    timeout: Seconds = 7200


class Suite(Table):
    run: Command
    junit: str | None = None
    passed: str | None = None
    timeout: Seconds = 3600

    def __post_init__(self) -> None:
        if (self.junit is None) == (self.passed is None):
            raise ValueError("give either `junit` or `passed`")
        if self.passed is not None and "case" not in _compile(self.passed).groupindex:
            raise ValueError("`passed` needs a group (?P<case>...) for the name of the case")


class Probe(Table):
    run: Annotated[list[str | list[str]], Meta(min_length=1)]
    evidence: Text
    finished: str = ""
    tries: Annotated[int, Meta(ge=1)] = 1
    needs_gpu: bool = False
    needs_files: list[str] = []
    timeout: Seconds = 600

    def __post_init__(self) -> None:
        _compile(PLACEHOLDER.sub("field", self.evidence))
        _compile(self.finished)


class Settings(Table):
    schema: Literal[1] = 1
    pin_file: str | None = None
    feature_file: str | None = None
    github_api: Annotated[str, Meta(pattern=r"^https?://")] | None = None
    mirror: str | None = None
    sources: dict[str, str] = {}
    owned: list[str] = []
    upstream: Upstream = field(default_factory=Upstream)
    pins: list[PlainPin] = []
    contract: ContractRules = field(default_factory=ContractRules)
    checks: CheckRules = field(default_factory=CheckRules)
    counts: dict[str, RepairedCount] = {}
    waivers: list[Waiver] = []
    build: Build | None = None
    suites: dict[str, Suite] = {}
    probes: dict[str, Probe] = {}

    def source_of(self, repository: str) -> str | None:
        """The remote for an `owner/name`, which the host treats without regard to case."""
        return {name.lower(): url for name, url in self.sources.items()}.get(repository.lower())


def read_settings(path: Path) -> Settings:
    try:
        return msgspec.convert(tomllib.loads(TextFile.read(path).text), Settings)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise PinsError(f"{path}: {error}") from error


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
