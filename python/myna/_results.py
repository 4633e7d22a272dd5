"""What a job gives: events as it runs, and a result."""

import ctypes
import enum
import json
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from myna._library import Handle, RawEvent, RawResult, check, library

# Python handles Ctrl-C only between calls.
WAIT_MILLISECONDS = 100
END_EVENT = 1


class EventKind(enum.IntEnum):
    TOKEN = 2
    TEXT = 3
    REASONING = 4
    CALL = 5
    ARGUMENTS = 6


KNOWN_EVENTS = frozenset(EventKind)


class Finish(enum.IntEnum):
    COMPLETE = 1
    STOP = 2
    MAX_TOKENS = 3
    CONTEXT_FULL = 4
    CANCELLED = 5


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: EventKind
    text: str
    """More of the reply, reasoning or arguments; for CALL, the tool's name."""
    token: int | None


@dataclass(frozen=True, kw_only=True)
class Call:
    name: str
    arguments: str
    """As JSON."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    finish: Finish
    text: str
    reasoning: str
    calls: list[Call]
    tokens: NDArray[np.int32]
    logprobs: NDArray[np.float32]
    """One for each token, or empty if they were not asked for."""
    top_tokens: NDArray[np.int32]
    """For each token, a row of the likeliest."""
    top_logprobs: NDArray[np.float32]
    embedding: NDArray[np.float32]
    prompt_tokens: int
    cached_tokens: int

    def json(self) -> Any:
        """The value that the text holds. A reply that was cut short has none."""
        if self.finish not in (Finish.COMPLETE, Finish.STOP):
            raise ValueError(f"the reply is unfinished: {self.finish.name}")
        return json.loads(self.text)


def copy_array(pointer: Any, dtype: type, *shape: int) -> NDArray[Any]:
    if math.prod(shape) == 0:
        return np.empty(shape, dtype)
    return np.array(np.ctypeslib.as_array(pointer, shape), dtype)


def copy_result(raw: RawResult) -> Result:
    return Result(
        finish=Finish(raw.finish),
        text=ctypes.string_at(raw.text, raw.text_length).decode(),
        reasoning=ctypes.string_at(raw.reasoning, raw.reasoning_length).decode(),
        calls=[
            Call(name=raw.call_names[index].decode(), arguments=raw.call_arguments[index].decode())
            for index in range(raw.call_count)
        ],
        tokens=copy_array(raw.tokens, np.int32, raw.token_count),
        logprobs=copy_array(raw.logprobs, np.float32, raw.token_count if raw.logprobs else 0),
        top_tokens=copy_array(raw.top_tokens, np.int32, raw.token_count, raw.top_count),
        top_logprobs=copy_array(raw.top_logprobs, np.float32, raw.token_count, raw.top_count),
        embedding=copy_array(raw.embedding, np.float32, raw.embedding_rows, raw.embedding_width),
        prompt_tokens=raw.prompt_tokens,
        cached_tokens=raw.cached_tokens,
    )


class Stream(Iterator[Event]):
    """A reply as it is written. Leaving its `with` block, or dropping it, cancels it."""

    def __init__(self, job: Handle) -> None:
        self._job = job
        self._reading = threading.Lock()

    def __next__(self) -> Event:
        pointer = ctypes.POINTER(RawEvent)()
        with self._reading:
            while not pointer or pointer.contents.kind not in KNOWN_EVENTS:
                check(library().myna_job_next(self._job, WAIT_MILLISECONDS, ctypes.byref(pointer)))
                if pointer and pointer.contents.kind == END_EVENT:
                    raise StopIteration
            raw = pointer.contents
            return Event(
                kind=EventKind(raw.kind),
                text=ctypes.string_at(raw.text, raw.length).decode(),
                token=raw.token if raw.kind == EventKind.TOKEN else None,
            )

    def text(self) -> Iterator[str]:
        """The pieces of the reply's text alone."""
        return (event.text for event in self if event.kind == EventKind.TEXT)

    def result(self) -> Result:
        """Waits for the end, and gives the whole reply."""
        pointer = ctypes.POINTER(RawResult)()
        with self._reading:
            while not pointer:
                check(library().myna_job_wait(self._job, WAIT_MILLISECONDS, ctypes.byref(pointer)))
            return copy_result(pointer.contents)

    def cancel(self) -> None:
        """Ends the reply early. Any thread may call it."""
        library().myna_job_cancel(self._job)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
