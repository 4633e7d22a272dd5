"""Ollama's API, through its real client."""

import json
from datetime import UTC, datetime

import jsonschema
import ollama
import pytest
from mock_hub import REPOSITORY, MockHub
from server_harness import PATIENCE, TIDE_CALLS, TIDE_SCHEMA, TIDE_TOOL, user, wait_until
from server_models import PIECES, TEMPLATE


def test_chat_with_thinking(scripted):
    client = ollama.Client(scripted.url)
    whole = client.chat("any", user("say think"), think=True)
    *lines, last = client.chat("any", user("say think"), think=True, stream=True)
    assert whole.message.thinking == "The moon pulls on the sea."
    assert whole.message.content == "High tide is at noon."
    for key in ["thinking", "content"]:
        assert "".join(line.message.get(key) or "" for line in lines) == whole.message[key]
    assert not any(line.done for line in lines)
    for end in [whole, last]:
        assert (end.done, end.done_reason, end.eval_count) == (
            True,
            "stop",
            len(PIECES["think"]) + 1,
        )


def test_a_tool_round_trip(scripted):
    client = ollama.Client(scripted.url)
    whole = client.chat("any", user("say calls"), tools=[TIDE_TOOL]).message
    lines = client.chat("any", user("say calls"), tools=[TIDE_TOOL], stream=True)
    assert [call.function.arguments for call in whole.tool_calls] == TIDE_CALLS
    assert [call for line in lines for call in line.message.tool_calls or []] == whole.tool_calls
    result = {"role": "tool", "tool_name": "tide", "content": "say count"}
    assert client.chat("any", [*user("hi"), whole, result]).message.content == "one two three four"


def test_generate(scripted):
    client = ollama.Client(scripted.url)
    assert client.generate("any", "say count", options={"stop": [" three"]}).response == "one two"
    raw = client.generate("any", "z", raw=True, logprobs=True, options={"num_predict": 2})
    assert (raw.response, raw.done_reason, raw.prompt_eval_count) == ("zzzz", "length", 2)
    assert [entry.token for entry in raw.logprobs] == ["zz", "zz"]
    assert client.generate("any", "ab", suffix="c").prompt_eval_count == 4 + 3
    streamed_by_default = scripted.send("/api/generate", {"prompt": "say count"}).text
    assert len([json.loads(line) for line in streamed_by_default.splitlines()]) > 2


def test_format(dense):
    reply = ollama.Client(dense.url).chat("any", user("hi"), format=TIDE_SCHEMA, think=False)
    jsonschema.validate(json.loads(reply.message.content), TIDE_SCHEMA)


def test_models_are_listed_loaded_shown_and_unloaded(start, models):
    client = ollama.Client(start("--models-dir", models, "-c", 256, model=None).url)
    assert [m.model for m in client.list().models] == ["dense", "recurrent", "scripted", "windowed"]
    assert client.generate("dense").done_reason == "load"
    assert [(m.model, m.context_length) for m in client.ps().models] == [("dense", 256)]
    shown = client.show("dense")
    assert (shown.template, shown.details.family) == (TEMPLATE, "llama")
    assert shown.modelinfo["llama.embedding_length"] == 64
    assert shown.capabilities == ["completion", "tools", "thinking", "insert"]
    assert client.chat("dense", keep_alive=0).done_reason == "unload"
    assert client.ps().models == []
    with pytest.raises(ollama.ResponseError, match="not found") as error:
        client.chat("absent", user("hi"))
    assert error.value.status_code == 404


def test_a_context_continues_a_generation(scripted):
    client = ollama.Client(scripted.url)
    first = client.generate("any", "say count")
    second = client.generate("any", "say count", context=first.context)
    assert len(first.context) == first.prompt_eval_count + first.eval_count
    assert second.context == first.context * 2


def test_a_model_stays_for_as_long_as_keep_alive_says(start):
    server = start()
    client = ollama.Client(server.url)
    client.generate("any", "hi", keep_alive="1h30m")
    left = client.ps().models[0].expires_at - datetime.now(UTC)
    assert left.total_seconds() == pytest.approx(5400, abs=PATIENCE)
    for keep_alive in [0, "20ms"]:
        assert client.generate("any", "hi", keep_alive=keep_alive).done
        wait_until(lambda: not client.ps().models)
    assert "keep_alive" in server.json("/api/chat", {"keep_alive": "soon"}, 400)["error"]


def test_a_pulled_model_is_offered_also_after_a_restart(start, models, tmp_path):
    hub = MockHub({file.name: file.read_bytes() for file in (models / "scripted").iterdir()})
    variables = {
        "HF_ENDPOINT": hub.url,
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
    }
    name = f"hf.co/{REPOSITORY}"
    try:
        client = ollama.Client(start(model=None, variables=variables).url)
        assert client.list().models == []
        *steps, last = client.pull(name, stream=True)
        assert last.status == "success" and steps[-1].completed == steps[-1].total > 0
        assert [model.model for model in client.list().models] == [name]
        for refused in ["llama3", str(models / "dense")]:
            with pytest.raises(ollama.ResponseError, match="not found"):
                client.pull(refused)
    finally:
        hub.stop()
    for served in [client, ollama.Client(start(model=None, variables=variables).url)]:
        reply = served.chat(name, user("say count"), options={"temperature": 0})
        assert reply.message.content == "one two three four"
