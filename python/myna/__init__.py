"""Run language models on your own hardware."""

from myna._library import Error, ErrorCode, version
from myna._model import Model
from myna._options import ChatOptions, GenerateOptions, LoadOptions, Message, Prompt
from myna._results import Call, Event, EventKind, Finish, Result, Stream

__all__ = [
    "Call",
    "ChatOptions",
    "Error",
    "ErrorCode",
    "Event",
    "EventKind",
    "Finish",
    "GenerateOptions",
    "LoadOptions",
    "Message",
    "Model",
    "Prompt",
    "Result",
    "Stream",
    "version",
]
