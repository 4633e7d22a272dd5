"""The declarations of myna.h. ctypes releases the GIL for each call."""

import ctypes
import enum
import functools
import os
import weakref
from ctypes import POINTER, c_char_p, c_float, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

LIBRARY_NAME = "libmyna.so.1"


class ErrorCode(enum.IntEnum):
    INVALID_INPUT = 1
    NOT_FOUND = 2
    UNSUPPORTED = 3
    OUT_OF_MEMORY = 4
    SYSTEM = 5
    INTERNAL = 6
    PROMPT_TOO_LONG = 7
    BUSY = 8


class Error(Exception):
    """What the library refused, or failed at. `code` is an `ErrorCode`."""

    def __init__(self, message: str, code: int = ErrorCode.INVALID_INPUT) -> None:
        super().__init__(message)
        self.code = code


class RawMessage(ctypes.Structure):
    _fields_ = [("role", c_char_p), ("content", c_char_p), ("json", c_char_p)]


class RawEvent(ctypes.Structure):
    _fields_ = [("kind", c_int32), ("token", c_int32), ("text", c_void_p), ("length", c_size_t)]


class RawResult(ctypes.Structure):
    _fields_ = [
        ("finish", c_int32),
        ("prompt_tokens", c_int32),
        ("cached_tokens", c_int32),
        ("text", c_void_p),
        ("text_length", c_size_t),
        ("reasoning", c_void_p),
        ("reasoning_length", c_size_t),
        ("call_count", c_size_t),
        ("call_names", POINTER(c_char_p)),
        ("call_arguments", POINTER(c_char_p)),
        ("token_count", c_size_t),
        ("tokens", POINTER(c_int32)),
        ("logprobs", POINTER(c_float)),
        ("top_count", c_size_t),
        ("top_tokens", POINTER(c_int32)),
        ("top_logprobs", POINTER(c_float)),
        ("embedding_rows", c_size_t),
        ("embedding_width", c_size_t),
        ("embedding", POINTER(c_float)),
    ]


# The model, an array and its length, the options, and an output.
ON_ARRAY: list[Any] = [c_void_p, c_void_p, c_size_t, c_void_p, c_void_p]
# By name: the result, and the arguments.
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "version": (c_char_p, []),
    "error_code": (c_int32, [c_void_p]),
    "error_message": (c_char_p, [c_void_p]),
    "options_new": (c_void_p, [c_void_p]),
    "options_set_json": (c_void_p, [c_void_p, c_char_p, c_char_p]),
    "load": (c_void_p, [c_char_p, c_void_p, c_void_p]),
    **dict.fromkeys(
        ["context_length", "vocabulary_size", "embedding_width"], (c_int32, [c_void_p])
    ),
    **dict.fromkeys(["tokenize", "detokenize"], (c_void_p, [*ON_ARRAY, c_void_p])),
    **dict.fromkeys(["generate", "generate_from_tokens", "chat"], (c_void_p, ON_ARRAY)),
    **dict.fromkeys(["score", "embed"], (c_void_p, ON_ARRAY)),
    **dict.fromkeys(["job_next", "job_wait"], (c_void_p, [c_void_p, c_int32, c_void_p])),
    **dict.fromkeys(["free", "error_free", "options_free"], (None, [c_void_p])),
    **dict.fromkeys(["model_free", "job_cancel", "job_free"], (None, [c_void_p])),
}


@functools.cache
def library() -> ctypes.CDLL:
    """The file that MYNA_LIBRARY names, else the wheel's own, else the system's."""
    own = Path(__file__).with_name(LIBRARY_NAME)
    loaded = ctypes.CDLL(
        os.environ.get("MYNA_LIBRARY") or (str(own) if own.exists() else LIBRARY_NAME)
    )
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(loaded, f"myna_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


def version() -> str:
    """The library's release."""
    return str(library().myna_version().decode())


def check(error: int | None) -> None:
    """Raises what a function returned, unless that is NULL."""
    if error:
        message = library().myna_error_message(error).decode(errors="replace")
        code = library().myna_error_code(error)
        library().myna_error_free(error)
        raise Error(message, code)


class Handle:
    """Owns what `make` gives. A call holds its arguments, so none is freed while it is in use."""

    def __init__(self, make: Any, free: Any, *arguments: Any) -> None:
        self._as_parameter_ = c_void_p()
        # At exit, a daemon thread may still be inside a call.
        weakref.finalize(self, free, self._as_parameter_).atexit = False
        check(make(*arguments, ctypes.byref(self._as_parameter_)))
