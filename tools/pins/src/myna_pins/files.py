"""Reads the user's text files, and writes them back atomically in the form they came in."""

import codecs
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import PinsError

_MARKED_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# By the character at which the parser stops.
_JSON_HINTS = {
    **dict.fromkeys("]},", "; is there a comma too many?"),
    **dict.fromkeys("/#", "; JSON has no comments, so put them under the key `_doc`"),
}


@dataclass(frozen=True)
class TextFile:
    path: Path
    text: str
    byte_order_mark: bytes

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        try:
            data = path.read_bytes()
        except OSError as error:
            raise PinsError(f"cannot read {path}: {error.strerror}") from error
        mark = next((mark for mark in _MARKED_ENCODINGS if data.startswith(mark)), b"")
        try:
            return cls(path, data[len(mark) :].decode(_encoding(mark)), mark)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise PinsError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from error

    def parse_json(self) -> Any:
        if not self.text.strip():
            raise PinsError(f"{self.path} is empty")
        try:
            return json.loads(self.text, object_pairs_hook=_object_with_unique_keys)
        except json.JSONDecodeError as error:
            hint = _JSON_HINTS.get(self.text[error.pos : error.pos + 1], "")
            raise PinsError(f"{self.path} is not valid JSON: {error}{hint}") from error
        except (ValueError, RecursionError) as error:
            raise PinsError(f"{self.path} is not valid JSON: {error}") from error

    def rewrite(self, text: str) -> None:
        mark = self.byte_order_mark
        write_atomically(self.path, mark + text.encode(_encoding(mark)))


def write_atomically(path: Path, data: bytes) -> None:
    target = path.resolve()  # A link must stay a link.
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise PinsError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if temporary.exists():
            temporary.unlink()


def decode(data: bytes) -> str:
    """Text from git or a program. Bytes that are not UTF-8 survive a round trip."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _encoding(byte_order_mark: bytes) -> str:
    return _MARKED_ENCODINGS.get(byte_order_mark, "utf-8")


def _object_with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {key!r} occurs twice in one object")
        result[key] = value
    return result
