"""The default limits, at their real sizes. They take gigabytes and minutes in all."""

import json
import time

import pytest
from server_harness import TIDE_TOOL, user

pytestmark = pytest.mark.slow
CHAT = "/v1/chat/completions"


def tools(count, name="t"):
    function = TIDE_TOOL["function"]
    return [
        {"type": "function", "function": function | {"name": f"{name}{i}"}} for i in range(count)
    ]


def properties(count):
    return {"type": "object", "properties": {f"p{i}": {"type": "null"} for i in range(count)}}


def deep_schema(levels):
    return {"type": "array", "items": deep_schema(levels - 1)} if levels > 0 else {"type": "null"}


# The flag, its default, ten times what real clients send, and the fields that have this much.
LIMITS = [
    ("--max-messages", 200_000, 30_000, lambda n: {"messages": user("hi") * n}),
    ("--max-tools", 4096, 4000, lambda n: {"tools": tools(n)}),
    ("--max-tool-name-bytes", 1024, 760, lambda n: {"tools": tools(1, "t" * (n - 1))}),
    ("--max-stop-strings", 1024, 140, lambda n: {"stop": [f"s{i}" for i in range(n)]}),
    ("--max-stop-bytes", 4096, 400, lambda n: {"stop": "s" * n}),
    ("--max-choices", 1024, 1000, lambda n: {"n": n}),
    ("--max-logprobs", 1024, 200, lambda n: {"logprobs": True, "top_logprobs": n}),
    ("--max-schema-properties", 50_000, 1440, lambda n: {"json_schema": properties(n)}),
    (
        "--max-schema-enum-values",
        100_000,
        10_000,
        lambda n: {"json_schema": {"enum": list(range(n))}},
    ),
    ("--max-schema-nesting", 128, 100, lambda n: {"json_schema": deep_schema(min(n, 400))}),
]


@pytest.fixture
def server(start):
    """Its template writes little, so that every request fits the context."""
    template = (
        "{{ messages | length }} {{ (tools or [])[:1] | tojson }}{% for m in messages[-9:] %}"
        "{{ m.content }}{% for c in m.tool_calls %}"
        "<tool_call>\n{{ c.function | tojson }}\n</tool_call>{% endfor %}{% endfor %}"
    )
    with start("--chat-template", template).staying_healthy() as server:
        yield server


def timed(server, fields):
    body = json.dumps({"messages": user("hi"), "max_tokens": 1} | fields).encode()
    started = time.monotonic()
    response = server.send(CHAT, body)
    return response, round(time.monotonic() - started, 3)


@pytest.mark.parametrize("flag, limit, large, fields", LIMITS, ids=[row[0] for row in LIMITS])
def test_each_count_is_accepted_up_to_its_default_limit(server, flag, limit, large, fields):
    for count in [large // 10, large, limit, limit + 1, 10 * limit]:
        response, seconds = timed(server, fields(count))
        print(flag, count, response.status, seconds, "s", server.resident_bytes() >> 20, "MiB")
        assert response.status == (200 if count <= limit else 400), response.text
        assert count <= limit or (flag in response.text and str(limit) in response.text)


def test_a_body_and_its_nesting_are_accepted_up_to_their_default_limits(server):
    for size, status in [(128 << 20, 200), ((128 << 20) + 1, 413)]:
        server.json("/tokenize", b'{"content": "a"}'.ljust(size), status)
    for depth, status in [(512, 200), (513, 400), (5120, 400)]:
        inner = b"[" * (depth - 1) + b"]" * (depth - 1)
        server.json("/tokenize", b'{"content": "a", "x": %s}' % inner, status)


def test_long_runs_of_one_character_are_tokenized(server):
    for text in ["a" * 1_310_720, "\n" * 1_000_000]:
        assert server.json("/tokenize", {"content": text})["tokens"] == list(text.encode())
