"""Reasoning, tool calls and structured output in chat completions."""

import json
import re

import jsonschema
import openai
import pytest
from server_harness import TIDE_CALLS, TIDE_SCHEMA, TIDE_TOOL, user
from server_models import IDS, SCRIPTS

CHAT = "/v1/chat/completions"


def both_ways(server, text, **options):
    """The whole reply's choice, after checking that the client builds the same from a stream."""
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
    request = {"model": "any", "messages": user(text)} | options
    whole = client.chat.completions.create(**request).choices[0]
    with client.chat.completions.stream(**request) as stream:
        streamed = stream.until_done().current_completion_snapshot.choices[0]

    def essence(choice):
        message = choice.message
        calls = [(c.function.name, c.function.arguments) for c in message.tool_calls or []]
        return message.content or "", reasoning(choice), calls, choice.finish_reason

    assert essence(streamed) == essence(whole)
    return whole


def reasoning(choice):
    return getattr(choice.message, "reasoning_content", None)


def arguments(choice):
    return [json.loads(call.function.arguments) for call in choice.message.tool_calls]


def test_reasoning_is_set_apart(scripted):
    choice = both_ways(scripted, "say think")
    assert reasoning(choice) == "The moon pulls on the sea."
    assert choice.message.content == "High tide is at noon."
    inline = both_ways(scripted, "say think", extra_body={"reasoning_format": "none"})
    assert inline.message.content == SCRIPTS["think"]


def test_a_budget_ends_the_reasoning(scripted):
    for budget, expected in [(0, None), (3, "The moon")]:
        choice = both_ways(scripted, "say think", extra_body={"reasoning_budget_tokens": budget})
        assert (reasoning(choice) or "").strip() == (expected or "")
        assert choice.message.content == "High tide is at noon."


def test_the_thinking_switch_reaches_the_template(scripted, start):
    def is_off(server, **fields):
        prompt = server.json("/apply-template", {"messages": user("hi")} | fields)["prompt"]
        return prompt.endswith("</think>\n\n")

    assert not is_off(scripted)
    assert is_off(scripted, reasoning_effort="none")
    assert is_off(scripted, chat_template_kwargs={"enable_thinking": False})
    server = start("--reasoning", "off")
    assert is_off(server) and not is_off(server, reasoning_effort="high")


def test_parallel_calls(scripted):
    choice = both_ways(scripted, "say calls", tools=[TIDE_TOOL])
    assert (choice.message.content, choice.finish_reason) == ("Checking.", "tool_calls")
    assert arguments(choice) == TIDE_CALLS
    first, second = choice.message.tool_calls
    assert first.id and first.id != second.id

    result = {"role": "tool", "tool_call_id": first.id, "content": "4 m"}
    messages = [*user("say calls"), choice.message.model_dump(), result]
    prompt = scripted.json("/apply-template", {"messages": messages})["prompt"]
    assert SCRIPTS["calls"] in prompt and f"[{first.id}] 4 m" in prompt


def test_a_limit_inside_a_call_is_reported_as_length(scripted):
    body = {"messages": user("say calls"), "tools": [TIDE_TOOL]}
    length = scripted.json(CHAT, body)["usage"]["completion_tokens"]
    choice = both_ways(scripted, "say calls", tools=[TIDE_TOOL], max_tokens=length - 5)
    assert (len(choice.message.tool_calls), choice.finish_reason) == (2, "length")


def test_calls_can_be_limited_to_one_or_none(scripted):
    single = both_ways(scripted, "say calls", tools=[TIDE_TOOL], parallel_tool_calls=False)
    assert arguments(single) == TIDE_CALLS[:1]
    none = both_ways(scripted, "say calls", tools=[TIDE_TOOL], tool_choice="none")
    assert (none.message.tool_calls, none.finish_reason) == (None, "stop")


def test_arguments_are_held_to_their_schema(scripted):
    schema = TIDE_SCHEMA | {"properties": {"port": {"const": "Leith"}, "days": {"const": 9}}}
    tool = {"type": "function", "function": {"name": "tide", "parameters": schema}}
    choice = both_ways(scripted, "say calls", tools=[tool], max_tokens=600)
    assert arguments(choice)[0] == {"port": "Leith", "days": 9}


@pytest.mark.parametrize("seed", range(3))
def test_a_random_model_can_be_made_to_call(dense, seed):
    other = {"type": "function", "function": {"name": "other"}}
    choice = both_ways(
        dense,
        "hi",
        tools=[other, TIDE_TOOL],
        tool_choice={"type": "function", "function": {"name": "tide"}},
        reasoning_effort="none",
        temperature=1,
        seed=seed,
    )
    [call] = choice.message.tool_calls
    assert (call.function.name, choice.finish_reason) == ("tide", "tool_calls")
    jsonschema.validate(json.loads(call.function.arguments), TIDE_SCHEMA)


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


@pytest.mark.parametrize("seed", range(3))
def test_a_random_model_meets_a_schema(dense, seed):
    properties = {"code": {"type": "string", "pattern": r"^\d{3}$"}, "tide": TIDE_SCHEMA}
    schema = TIDE_SCHEMA | {"properties": properties, "required": ["code", "tide"]}
    options = {"temperature": 1, "seed": seed, "extra_body": {"reasoning_budget_tokens": 5}}
    choice = both_ways(dense, "hi", response_format=schema_format(schema), **options)
    assert choice.finish_reason == "stop"
    jsonschema.validate(json.loads(choice.message.content), schema)


def test_a_schema_applies_after_the_reasoning(scripted):
    choice = both_ways(scripted, "say think", response_format=schema_format({"const": "noon"}))
    assert reasoning(choice) == "The moon pulls on the sea."
    assert json.loads(choice.message.content) == "noon"


def test_json_mode_ends_at_the_brace_of_a_model_fond_of_newlines(dense):
    bias = {10: 100, ord("}"): 50, IDS["<think>"]: -100}
    choice = both_ways(dense, "hi", response_format={"type": "json_object"}, logit_bias=bias)
    assert choice.message.content.endswith("}") and choice.finish_reason == "stop"
    assert json.loads(choice.message.content) == {}


@pytest.mark.parametrize(
    "field, source", [("regex", r"[a-c]{2}-\d"), ("grammar", 'root ::= [a-c]{2} "-" [0-9]')]
)
def test_patterns_and_grammars(dense, field, source):
    replies = dense.json("/completion", {"prompt": "a", field: source, "temperature": 2, "n": 4})
    assert all(re.fullmatch(r"[a-c]{2}-\d", reply["content"]) for reply in replies)


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"grammar": "root ::= missing"}, "missing"),
        ({"regex": "(a"}, "regex"),
        ({"json_schema": {"type": "colour"}}, "#/type"),
        ({"json_schema": False}, "json_schema"),
        ({"json_schema": {"type": "array", "uniqueItems": True}}, "uniqueItems"),
        ({"json_schema": {}, "regex": "a"}, "cannot be combined"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": [TIDE_TOOL], "tool_choice": {"type": "function", "name": "wind"}}, "wind"),
    ],
)
def test_what_cannot_be_enforced_is_refused(dense, fields, cause):
    assert cause in dense.json(CHAT, {"messages": user("hi")} | fields, 400)["error"]["message"]


def test_a_tools_keyword_that_cannot_be_enforced_is_reported_or_if_strict_refused(dense):
    schema = {"type": "object", "properties": {"all": {"type": "array", "uniqueItems": True}}}

    def ask(**function):
        tool = {"type": "function", "function": {"name": "é\n", "parameters": schema} | function}
        return dense.send(CHAT, {"messages": user("hi"), "tools": [tool], "max_tokens": 1})

    assert ask().headers["X-Unenforced-Keywords"] == "%C3%A9%0A: #/properties/all/uniqueItems"
    refused = ask(strict=True)
    assert refused.status == 400 and "uniqueItems" in refused.text
