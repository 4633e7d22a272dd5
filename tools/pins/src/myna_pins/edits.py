"""Changes the files of a pin set, and only the text that has to change."""

import re

import tomlkit

from . import json_text
from .errors import PinsError
from .files import TextFile
from .pinfile import Pin, parse_entry
from .pinset import PinFiles

# From the heading to the last key before the next heading.
_PIN_TABLE = re.compile(r"^[ \t]*\[\[\s*pins\s*\]\].*\n(?:(?:\s|#.*)*+[^\[].*\n?)*", re.MULTILINE)


def write_commit(files: PinFiles, pin: Pin, commit: str) -> None:
    file, index = _locate(files, pin)
    if pin.pull:
        location: list[str | int] = ["prs", index]
        if isinstance(file.parse_json()["prs"][index], dict):
            location.append("url")
        file.rewrite(json_text.replace_within(file.text, location, pin.commit, commit))
    else:
        document = tomlkit.parse(file.text)
        document["pins"][index]["commit"] = commit
        file.rewrite(document.as_string())


def drop_pin(files: PinFiles, pin: Pin, keep_checks: bool) -> list[str]:
    """Returns the pin's features. The pin goes first: its checks without it only draw a notice."""
    file, index = _locate(files, pin)
    if pin.pull:
        file.rewrite(json_text.remove(file.text, ["prs", index]))
    else:
        file.rewrite(_without_plain_pin(file.text, index))
    return _drop_checks(TextFile.read(files.features), pin, keep_checks) if files.features else []


def _without_plain_pin(text: str, index: int) -> str:
    """Cuts a table from the text, as tomlkit would take the comments that follow it too."""
    document = tomlkit.parse(text)
    tables = list(_PIN_TABLE.finditer(text))
    if len(tables) == len(document["pins"]):
        return text[: tables[index].start()] + text[tables[index].end() :]
    del document["pins"][index]  # The pins are written inline.
    return document.as_string()


def _drop_checks(file: TextFile, pin: Pin, keep_checks: bool) -> list[str]:
    document, text = file.parse_json(), file.text
    owned = [
        name for name, entry in document["features"].items() if entry.get("owner") == pin.identity
    ]
    for name in owned:
        if keep_checks:
            text = json_text.replace_within(text, ["features", name, "owner"], None, "null")
        else:
            text = json_text.remove(text, ["features", name])
    if pin.identity in (document.get("unchecked") or {}):
        text = json_text.remove(text, ["unchecked", pin.identity])
    if text != file.text:
        file.rewrite(text)
    return owned


def _locate(files: PinFiles, pin: Pin) -> tuple[TextFile, int]:
    path = files.pins if pin.pull else files.settings
    assert path is not None
    file = TextFile.read(path)
    if pin.pull:
        entries = [
            (entry.identity, entry.commit) for entry in map(parse_entry, file.parse_json()["prs"])
        ]
    else:
        entries = [
            (entry["name"], entry["commit"]) for entry in tomlkit.parse(file.text).unwrap()["pins"]
        ]
    if (pin.identity, pin.commit) not in entries:
        raise PinsError(f"{path} has changed meanwhile, and no longer pins {pin.commit}")
    return file, entries.index((pin.identity, pin.commit))
