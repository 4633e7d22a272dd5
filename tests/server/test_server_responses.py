"""The Responses API, through the real OpenAI client and as Codex uses it."""

import json

import openai
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter
from server_harness import TIDE_CALLS, TIDE_SCHEMA, TIDE_TOOL, user

TIDE = {"type": "function", "name": "tide", "parameters": TIDE_SCHEMA}
CODEX_TOOLS = [
    {"type": "custom", "name": "patch", "format": {"type": "text"}},
    {
        "type": "namespace",
        "name": "sea",
        "description": "Charts",
        "tools": [{"type": "function", "name": "depth", "parameters": {"type": "object"}}],
    },
    {"type": "web_search"},
]


def both_ways(server, text, **options):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
    whole = client.responses.create(model="any", input=text, **options)
    with client.responses.stream(model="any", input=text, **options) as stream:
        streamed = list(stream)[-1].response

    def essence(response):
        keys = ["type", "status", "name", "arguments", "input"]
        items = [[getattr(item, key, None) for key in keys] for item in response.output]
        return items, response.output_text, response.status, response.usage.total_tokens

    assert essence(streamed) == essence(whole)
    return whole


def test_events_come_in_order_and_fit_the_clients_types(scripted):
    events = scripted.events("/v1/responses", {"input": "say think"})
    names = [event["type"].removeprefix("response.") for event in events]

    def item(text):
        inner = ["content_part.added", f"{text}.delta", f"{text}.done", "content_part.done"]
        return ["output_item.added", *inner, "output_item.done"]

    assert [
        name for name, before in zip(names, [None, *names], strict=False) if name != before
    ] == [*["created", "in_progress", *item("reasoning_text"), *item("output_text"), "completed"]]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    events += scripted.events("/v1/responses", {"input": "say custom", "tools": CODEX_TOOLS})
    TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    Response.model_validate(scripted.json("/v1/responses", {"input": "say think"}))


def test_reasoning_and_text(scripted):
    response = both_ways(scripted, "say think", instructions="Be brief.")
    assert response.output[0].content[0].text == "The moon pulls on the sea."
    assert response.output_text == "High tide is at noon."
    assert 0 < response.usage.output_tokens_details.reasoning_tokens < response.usage.output_tokens


def test_a_limit_makes_it_incomplete(scripted):
    response = both_ways(scripted, "say count", max_output_tokens=1)
    assert (response.status, response.output_text) == ("incomplete", "one")
    assert response.incomplete_details.reason == "max_output_tokens"


def test_a_tool_round_trip_renders_as_in_a_chat(scripted):
    response = both_ways(scripted, "say calls", tools=[TIDE])
    _, *calls = response.output
    assert [json.loads(call.arguments) for call in calls] == TIDE_CALLS

    history = [*user("say calls"), *(item.model_dump() for item in response.output)]
    history += [
        {"type": "function_call_output", "call_id": c.call_id, "output": "4"} for c in calls
    ]
    functions = [{"id": c.call_id, "function": c.model_dump()} for c in calls]
    same = [
        *user("say calls"),
        {"role": "assistant", "content": "Checking.", "tool_calls": functions},
    ]
    same += [{"role": "tool", "tool_call_id": c.call_id, "content": "4"} for c in calls]
    assert scripted.json("/v1/responses/input_tokens", {"input": history, "tools": [TIDE]}) == (
        scripted.json("/v1/chat/completions/input_tokens", {"messages": same, "tools": [TIDE_TOOL]})
    )


def test_custom_and_namespaced_tools_map_to_functions_and_back(scripted):
    patch, depth = both_ways(scripted, "say custom", tools=CODEX_TOOLS, store=False).output
    assert (patch.type, patch.name, patch.input) == ("custom_tool_call", "patch", "a\nb")
    assert (depth.type, depth.namespace, depth.name) == ("function_call", "sea", "depth")
    result = {"type": "custom_tool_call_output", "call_id": patch.call_id, "output": "done"}
    history = [*user("hi"), patch.model_dump(), depth.model_dump(), result, *user("say count")]
    assert both_ways(scripted, history, tools=CODEX_TOOLS).output_text == "one two three four"


def test_overflow_reaches_codex_inside_the_stream(scripted):
    body = {"input": "a" * 5000}
    assert scripted.json("/v1/responses", body, 400)["error"]["code"] == "context_length_exceeded"
    failed = scripted.events("/v1/responses", body)[-1]
    assert failed["type"] == "response.failed"
    assert failed["response"]["error"]["code"] == "context_length_exceeded"


def test_a_stored_response_can_be_continued_fetched_and_deleted(scripted):
    client = openai.OpenAI(base_url=f"{scripted.url}/v1", api_key="none", max_retries=0)

    def count(items, **fields):
        return client.responses.create(model="any", input=items, **fields).usage.input_tokens

    first = client.responses.create(model="any", input="say think", instructions="Not kept.")
    assert client.responses.retrieve(first.id) == first
    whole = count([*user("say think"), *(item.model_dump() for item in first.output), *user("b")])
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    assert count("b", previous_response_id=first.id) == whole
    assert count([*user("say think"), *references, *user("b")]) == whole

    client.responses.delete(first.id)
    unstored = client.responses.create(model="any", input="a", store=False)
    for name in [first.id, unstored.id]:
        scripted.json(f"/v1/responses/{name}", status=404)
        refused = scripted.json("/v1/responses", {"input": "a", "previous_response_id": name}, 400)
        assert refused["error"]["param"] == "previous_response_id"


def test_the_least_recently_used_responses_are_forgotten(start):
    server = start("--max-stored-bytes", 9000)
    names = []
    for _ in range(9):
        names.append(server.json("/v1/responses", {"input": "a" * 1000})["id"])
        server.json(f"/v1/responses/{names[0]}")
    assert [server.send(f"/v1/responses/{names[i]}").status for i in [1, -1]] == [404, 200]


def test_a_request_as_codex_sends_it(scripted):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    thought = {"type": "reasoning", "summary": [], "content": None, "encrypted_content": None}
    body = {
        "model": "gpt-5-codex",
        "instructions": "Be brief.",
        "input": [
            message("user", "hi"),
            thought,
            message("developer", "Late."),
            message("user", "say count"),
        ],
        "tools": [TIDE | {"strict": False}, *CODEX_TOOLS],
        "tool_choice": "auto",
        "parallel_tool_calls": False,
        "reasoning": None,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "k",
        "text": {"verbosity": "low"},
    }
    for cached in [False, True]:
        *_, done, completed = scripted.events("/v1/responses", body)
        assert done["item"]["content"][0]["text"] == "one two three four"
        usage = completed["response"]["usage"]
        assert (
            usage["input_tokens"] - usage["input_tokens_details"]["cached_tokens"] < 9
        ) == cached
