"""The default limits, at their real sizes. They take gigabytes and minutes in all."""

import pytest
from server_harness import PATIENCE, TIDE_TOOL, user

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
    ("--max-tools", 4096, 5800, lambda n: {"tools": tools(n)}),
    ("--max-tool-name-bytes", 1024, 760, lambda n: {"tools": tools(1, "t" * (n - 1))}),
    ("--max-stop-strings", 1024, 140, lambda n: {"stop": [f"s{i}" for i in range(n)]}),
    ("--max-stop-bytes", 4096, 400, lambda n: {"stop": "s" * n}),
    ("--max-choices", 1024, 2560, lambda n: {"n": n}),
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


each_limit = pytest.mark.parametrize(
    "flag, limit, large, fields", LIMITS, ids=[row[0] for row in LIMITS]
)
# It writes little, so that every request fits the context.
TEMPLATE = (
    "{{ messages | length }} {{ (tools or [])[:1] | tojson }}{% for m in messages[-9:] %}"
    "{{ m.content }}{% for c in m.tool_calls %}"
    "<tool_call>\n{{ c.function | tojson }}\n</tool_call>{% endfor %}{% endfor %}"
)
FLAGS = ["--chat-template", TEMPLATE, "--template-timeout", PATIENCE, "--grammar-timeout", PATIENCE]


@pytest.fixture
def server(start):
    with start(*FLAGS).staying_healthy() as server:
        yield server


def timed(server, fields):
    """The response, and the processor time that the server took for it."""
    before = server.processor_seconds()
    response = server.send(CHAT, {"messages": user("hi"), "max_tokens": 1} | fields)
    return response, round(server.processor_seconds() - before, 2)


@each_limit
def test_each_count_is_accepted_up_to_its_default_limit(server, flag, limit, large, fields):
    for count in [limit, limit + 1, 10 * limit]:
        response, seconds = timed(server, fields(count))
        print(flag, count, response.status, seconds, "s", server.peak_bytes() >> 20, "MiB")
        assert response.status == (200 if count <= limit else 400), response.text
        assert count <= limit or (flag in response.text and str(limit) in response.text)


@each_limit
def test_ten_times_real_use_costs_at_most_fifteen_times_as_much(start, flag, limit, large, fields):
    server = start(*FLAGS, flag, max(limit, large))
    idle = server.peak_bytes()
    costs = []
    for count in [large // 10, large]:
        response, seconds = timed(server, fields(count))
        assert response.status == 200, response.text
        costs.append((seconds, server.peak_bytes() - idle))
    print(flag, large, costs)
    (seconds, memory), (more_seconds, more_memory) = costs
    # Less than these is too little to measure.
    assert more_seconds <= 15 * max(seconds, 0.05)
    assert more_memory <= 15 * max(memory, 2**20)


def test_a_body_and_its_nesting_are_accepted_up_to_their_default_limits(server):
    for size, status in [(128 << 20, 200), ((128 << 20) + 1, 413)]:
        server.json("/tokenize", b'{"content": "a"}'.ljust(size), status)
    for depth, status in [(512, 200), (513, 400), (5120, 400)]:
        inner = b"[" * (depth - 1) + b"]" * (depth - 1)
        server.json("/tokenize", b'{"content": "a", "x": %s}' % inner, status)


def test_long_runs_of_one_character_are_tokenized(server):
    for text in ["a" * 1_310_720, "\n" * 1_000_000]:
        assert server.json("/tokenize", {"content": text})["tokens"] == list(text.encode())
