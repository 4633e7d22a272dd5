"""The keyword arguments of `Model`. docs/embedding.md gives their meanings and defaults."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from myna._library import Handle, check, library

Tokens = Sequence[int] | NDArray[np.integer[Any]]
Prompt = str | Tokens
Message = Mapping[str, Any]
"""In OpenAI's shape, as {"role": "user", "content": "Hello"}."""

CacheType = Literal["f32", "f16", "bf16", "q8_0", "q4_0"]


class LoadOptions(TypedDict, total=False):
    device: str
    threads: int
    context_length: int
    max_sequences: int
    batch_tokens: int
    key_type: CacheType
    value_type: CacheType
    architectures: Sequence[str | os.PathLike[str]]
    chat_template: str
    embeddings: bool
    pooling: Literal["none", "mean", "cls", "last"]
    offline: bool


class ReplyOptions(TypedDict, total=False):
    max_tokens: int
    stop: str | Sequence[str]
    ignore_eos: bool
    show_special: bool
    cache_prompt: bool
    logprobs: int
    seed: int
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repeat_last_n: int
    repeat_penalty: float
    presence_penalty: float
    frequency_penalty: float
    json_schema: Mapping[str, Any]
    regex: str
    grammar: str
    allow_unenforced: bool


class GenerateOptions(ReplyOptions, total=False):
    add_special: bool
    parse_special: bool


class ChatOptions(ReplyOptions, total=False):
    tools: Sequence[Mapping[str, Any]]
    tool_choice: Literal["auto", "none", "required"]
    parallel_tool_calls: bool
    reasoning_budget: int
    template_variables: Mapping[str, Any]


def plain_value(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} has no form in JSON")


def to_json(value: object) -> bytes:
    return json.dumps(value, default=plain_value).encode()


def make_options(values: Mapping[str, object]) -> Handle:
    options = Handle(library().myna_options_new, library().myna_options_free)
    for name, value in values.items():
        check(library().myna_options_set_json(options, name.encode(), to_json(value)))
    return options
