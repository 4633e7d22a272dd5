"""A loaded model, and all that can be asked of it."""

import ctypes
import os
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from myna._library import Error, Handle, RawMessage, check, library
from myna._options import (
    ChatOptions,
    GenerateOptions,
    LoadOptions,
    Message,
    Prompt,
    Tokens,
    make_options,
    to_json,
)
from myna._results import Result, Stream, copy_array

# Enough to keep every sequence busy, and well within the engine's queue.
MOST_JOBS_IN_FLIGHT = 256


def token_array(tokens: Tokens) -> Any:
    ids = np.asarray(tokens)
    if ids.ndim != 1 or (ids.size > 0 and ids.dtype.kind not in "iu"):
        raise TypeError("expected a sequence of token ids")
    narrow = np.ascontiguousarray(ids, np.int32)
    if not np.array_equal(ids, narrow):
        raise Error("a token id is out of range")
    return (ctypes.c_int32 * len(narrow)).from_buffer_copy(narrow.data)


def several(items: Iterable[Any]) -> Iterable[Any]:
    if isinstance(items, str):
        raise TypeError("expected a list of texts, not one text")
    return items


def finish_all(streams: Iterable[Stream]) -> list[Result]:
    """Starts the jobs ahead of the one that it waits for, so that they run together."""
    results: list[Result] = []
    running: deque[Stream] = deque()
    try:
        for stream in streams:
            running.append(stream)
            if len(running) == MOST_JOBS_IN_FLIGHT:
                results.append(running[0].result())
                running.popleft()
        return results + [stream.result() for stream in running]
    finally:
        for stream in running:
            stream.cancel()


class Model:
    """Threads can share a model, and their requests are computed together."""

    def __init__(self, name: str | os.PathLike[str], **options: Unpack[LoadOptions]) -> None:
        """Loads a GGUF file, a Hugging Face folder, or a hub name."""
        self._handle: Handle | None = Handle(
            library().myna_load, library().myna_model_free, os.fsencode(name), make_options(options)
        )

    def close(self) -> None:
        """Releases the model, once its streams are gone too."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def context_length(self) -> int:
        return int(library().myna_context_length(self._open()))

    @property
    def vocabulary_size(self) -> int:
        return int(library().myna_vocabulary_size(self._open()))

    @property
    def embedding_width(self) -> int:
        """0 unless the model embeds."""
        return int(library().myna_embedding_width(self._open()))

    def tokenize(
        self, text: str, *, add_special: bool = True, parse_special: bool = True
    ) -> NDArray[np.int32]:
        options = make_options({"add_special": add_special, "parse_special": parse_special})
        tokens, count = ctypes.POINTER(ctypes.c_int32)(), ctypes.c_size_t()
        data, outputs = text.encode(), (ctypes.byref(tokens), ctypes.byref(count))
        check(library().myna_tokenize(self._open(), data, len(data), options, *outputs))
        try:
            return copy_array(tokens, np.int32, count.value)
        finally:
            library().myna_free(tokens)

    def detokenize(self, tokens: Tokens, *, show_special: bool = False) -> str:
        options = make_options({"show_special": show_special})
        text, length = ctypes.c_void_p(), ctypes.c_size_t()
        ids, outputs = token_array(tokens), (ctypes.byref(text), ctypes.byref(length))
        check(library().myna_detokenize(self._open(), ids, len(ids), options, *outputs))
        try:
            return ctypes.string_at(text, length.value).decode()
        finally:
            library().myna_free(text)

    def stream(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Stream:
        """Starts to continue a text or a sequence of tokens."""
        if isinstance(prompt, str):
            return self._start(library().myna_generate, prompt.encode(), options)
        return self._start(library().myna_generate_from_tokens, token_array(prompt), options)

    def generate(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Result:
        return self.generate_batch([prompt], **options)[0]

    def generate_batch(
        self, prompts: Iterable[Prompt], **options: Unpack[GenerateOptions]
    ) -> list[Result]:
        return finish_all(self.stream(prompt, **options) for prompt in several(prompts))

    def stream_chat(self, messages: Sequence[Message], **options: Unpack[ChatOptions]) -> Stream:
        """Starts to write the assistant's next message."""
        raw = [RawMessage(json=to_json(message)) for message in messages]
        return self._start(library().myna_chat, (RawMessage * len(raw))(*raw), options)

    def chat(self, messages: Sequence[Message], **options: Unpack[ChatOptions]) -> Result:
        return self.chat_batch([messages], **options)[0]

    def chat_batch(
        self, conversations: Iterable[Sequence[Message]], **options: Unpack[ChatOptions]
    ) -> list[Result]:
        return finish_all(self.stream_chat(messages, **options) for messages in conversations)

    def score(self, prompt: Prompt, *, logprobs: int = 0) -> Result:
        """Each token but the first, its log-probability, and that many of the likeliest."""
        return self.score_batch([prompt], logprobs=logprobs)[0]

    def score_batch(self, prompts: Iterable[Prompt], *, logprobs: int = 0) -> list[Result]:
        ids = (self.tokenize(p) if isinstance(p, str) else p for p in several(prompts))
        options = {"logprobs": logprobs}
        return finish_all(self._start(library().myna_score, token_array(i), options) for i in ids)

    def embed(self, texts: Iterable[str], *, normalize: bool | None = None) -> NDArray[np.float32]:
        """A row for each text, or without pooling for each token of each in turn."""
        results = finish_all(
            self._start(library().myna_embed, text.encode(), {"normalize": normalize})
            for text in several(texts)
        )
        nothing = np.empty((0, self.embedding_width), np.float32)
        return np.concatenate([nothing, *(result.embedding for result in results)])

    def _open(self) -> Handle:
        if (handle := self._handle) is None:
            raise Error("the model is closed")
        return handle

    def _start(self, function: Any, data: Any, options: Any) -> Stream:
        arguments = (self._open(), data, len(data), make_options(options))
        return Stream(Handle(function, library().myna_job_free, *arguments))
