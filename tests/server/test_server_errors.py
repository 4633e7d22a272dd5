"""Mistakes and excesses get a 4xx that names the cause, in the shape of the API called."""

import json

import pytest
from server_harness import TIDE_TOOL, user

CHAT = "/v1/chat/completions"
IMAGE = [{"type": "image_url", "image_url": {"url": "data:,"}}]


@pytest.mark.parametrize(
    "change, field",
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": "hi"}, "messages"),
        ({"messages": [{"content": "hi"}]}, "messages[0].role"),
        ({"messages": user(5)}, "messages[0].content"),
        ({"messages": user(IMAGE)}, "messages[0].content[0].type"),
        ({"temperature": "hot"}, "temperature"),
        ({"temperature": 1e300}, "temperature"),
        ({"max_tokens": -5}, "max_tokens"),
        ({"max_tokens": 1.5}, "max_tokens"),
        ({"top_k": 2**40}, "top_k"),
        ({"n": 0}, "n"),
        ({"stop": [1]}, "stop[0]"),
        ({"stream": "yes"}, "stream"),
        ({"stream": True, "stream_options": {"include_usage": 1}}, "stream_options.include_usage"),
        ({"logit_bias": {"99999": 1}}, "logit_bias.99999"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ({"tool_choice": "sometimes"}, "tool_choice"),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"lora": [{"id": 0, "scale": 1}]}, "lora"),
    ],
)
def test_the_field_at_fault_is_named(scripted, change, field):
    error = scripted.json(CHAT, {"messages": user("hi")} | change, 400)["error"]
    assert (error["param"], error["type"]) == (field, "invalid_request_error")
    assert error["message"].startswith(field + " ")


@pytest.mark.parametrize(
    "body, cause",
    [
        ({"prompt": [10**6]}, "prompt[0]"),
        ({"prompt": []}, "empty"),
        ({"prompt": [[]]}, "prompt"),
        ({"prompt": "a", "top_p": -1}, "top"),
        ({"prompt": "a", "samplers": ["magic"]}, "magic"),
        (b'{"prompt": "a', "not valid JSON"),
        (b"[" * 10_000, "512"),
        (b"null", "object"),
    ],
    ids=range(8),
)
def test_native_errors_have_a_numeric_code(scripted, body, cause):
    error = scripted.json("/completion", body, 400)["error"]
    assert error["code"] == 400 and cause in error["message"]


def test_what_changes_nothing_is_tolerated(scripted):
    harmless = {"stop": None, "user": "u", "store": False, "lora": [], "new": {}, "max_tokens": 9.0}
    reply = scripted.json(CHAT + "?beta=true", {"messages": user("say count")} | harmless)
    assert reply["choices"][0]["message"]["content"] == "one two three four"


def test_each_api_has_its_own_shape(scripted):
    anthropic = scripted.json("/v1/messages", {}, 400)
    assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "invalid_request_error")
    assert scripted.json("/api/chat", {"messages": 1}, 400)["error"].startswith("messages ")
    assert scripted.json("/v1/nothing", status=404)["error"]["type"] == "not_found_error"
    assert "/api/nothing" in scripted.json("/api/nothing", status=404)["error"]
    assert scripted.json("/v1/audio/speech", {}, 501)["error"]["type"] == "not_supported_error"
    assert "POST /lora-adapters" in scripted.json("/lora-adapters", [], 501)["error"]["message"]
    scores = {"input": "hi", "include": ["message.output_text.logprobs"]}
    assert scripted.json("/v1/responses", scores, 400)["error"]["param"] == "include[0]"
    response = scripted.send(CHAT)
    assert (response.status, response.headers["Allow"]) == (405, "POST")


def named_tool(name):
    return {"type": "function", "function": TIDE_TOOL["function"] | {"name": name}}


LIMITS = {
    "--max-messages": lambda n: {"messages": user("hi") * n},
    "--max-tools": lambda n: {"tools": [named_tool(f"t{i}") for i in range(n)]},
    "--max-tool-name-bytes": lambda n: {"tools": [named_tool("t" * n)]},
    "--max-stop-strings": lambda n: {"stop": ["s"] * n},
    "--max-stop-bytes": lambda n: {"stop": "s" * n},
    "--max-choices": lambda n: {"n": n},
    "--max-logprobs": lambda n: {"logprobs": True, "top_logprobs": n},
}


def test_each_count_is_accepted_at_its_limit_and_refused_above(start):
    server = start(*(word for flag in LIMITS for word in [flag, 4]))
    for flag, fields in LIMITS.items():
        server.json(CHAT, {"messages": user("hi"), "max_tokens": 1} | fields(4))
        for count in [5, 40]:
            error = server.json(CHAT, {"messages": user("hi")} | fields(count), 400)["error"]
            assert f" {count} " in error["message"] and f"of 4 ({flag})" in error["message"]


def test_a_template_that_raises_or_recurses_fails_only_its_request(start):
    server = start(
        "--chat-template",
        "{% macro again() %}{{ again() }}{% endmacro %}{% set text = messages[-1].content %}"
        "{{ raise_exception('no thanks') if text == 'raise' else again() if text == 'recurse' }}x",
    )
    assert "no thanks" in server.json(CHAT, {"messages": user("raise")}, 400)["error"]["message"]
    server.json(CHAT, {"messages": user("recurse")}, 400)
    server.json(CHAT, {"messages": user("fine")})


def test_the_log_holds_no_prompt_text(scripted):
    scripted.json(CHAT, {"messages": user("private words")})
    refused = scripted.send(CHAT, json.dumps({"messages": user("private words")})[:-4].encode())
    assert refused.status == 400 and "private" in refused.text
    assert "event=reply" in scripted.log and "private" not in scripted.log
