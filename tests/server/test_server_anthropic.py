"""The Messages API, through the real Anthropic client."""

import anthropic
import pytest
from server_harness import TIDE_CALLS, TIDE_SCHEMA, user

TOOLS = [{"name": "tide", "input_schema": TIDE_SCHEMA}]


def client(server):
    return anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0)


def both_ways(server, messages, **options):
    request = {"model": "claude", "max_tokens": 999, "messages": messages} | options
    whole = client(server).messages.create(**request)
    with client(server).messages.stream(**request) as stream:
        streamed = stream.get_final_message()

    def essence(message):
        blocks = [b.model_dump(exclude={"id"}, exclude_none=True) for b in message.content]
        usage = message.usage
        prompt = usage.input_tokens + usage.cache_read_input_tokens
        return blocks, message.stop_reason, message.stop_sequence, prompt, usage.output_tokens

    assert essence(streamed) == essence(whole)
    return whole


def prompt_length(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


def test_thinking_and_text(scripted):
    message = both_ways(scripted, user("say think"), thinking={"type": "adaptive"})
    thinking, text = message.content
    assert (thinking.thinking, text.text) == ("The moon pulls on the sea.", "High tide is at noon.")
    assert message.stop_reason == "end_turn"


def test_stop_reasons(scripted):
    stopped = both_ways(scripted, user("say count"), stop_sequences=["two three"])
    assert (stopped.content[0].text, stopped.stop_sequence) == ("one ", "two three")
    assert stopped.stop_reason == "stop_sequence"
    assert both_ways(scripted, user("say count"), max_tokens=2).stop_reason == "max_tokens"
    full = both_ways(scripted, user("say forever"), system="s" * 4000)
    assert full.stop_reason == "model_context_window_exceeded"


def test_a_tool_round_trip_renders_as_in_the_openai_api(scripted):
    message = both_ways(scripted, user("say calls"), tools=TOOLS)
    text, *calls = message.content
    assert (text.text, message.stop_reason) == ("Checking.", "tool_use")
    assert [call.input for call in calls] == TIDE_CALLS

    results = [{"type": "tool_result", "tool_use_id": c.id, "content": "4 m"} for c in calls]
    history = [
        *user("say calls"),
        {"role": "assistant", "content": message.content},
        *user(results),
    ]
    functions = [{"id": c.id, "function": {"name": c.name, "arguments": c.input}} for c in calls]
    same = [
        *user("say calls"),
        {"role": "assistant", "content": text.text, "tool_calls": functions},
    ]
    same += [{"role": "tool", "tool_call_id": c.id, "content": "4 m"} for c in calls]
    expected = scripted.json("/v1/chat/completions/input_tokens", {"messages": same})
    counted = client(scripted).messages.count_tokens(model="claude", messages=history)
    assert counted.input_tokens == expected["input_tokens"]
    assert prompt_length(both_ways(scripted, history)) == counted.input_tokens


def test_claude_codes_billing_note_does_not_void_the_cache(scripted):
    def ask(note):
        system = [
            {"type": "text", "text": f"x-anthropic-billing-header: cch={note};"},
            {"type": "text", "text": "Rules. " * 50, "cache_control": {"type": "ephemeral"}},
        ]
        schema = {"type": "object", "properties": {"text": {"type": "string", "maxLength": 524288}}}
        return client(scripted).beta.messages.create(
            model="claude",
            max_tokens=32000,
            timeout=60,
            system=system,
            tools=[{"name": "Write", "input_schema": schema}],
            metadata={"user_id": "u"},
            messages=[*user("hi"), {"role": "system", "content": "A reminder."}],
        )

    ask("1a2b3")
    assert ask("9z8y7").usage.input_tokens <= 64


def test_overflow_has_the_wording_that_triggers_compaction(scripted):
    with pytest.raises(
        anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 4095 max"
    ):
        both_ways(scripted, user("a" * 5000))


def test_the_client_can_list_the_models(scripted):
    [model] = client(scripted).models.list()
    assert (model.id, model.display_name, model.type) == ("scripted", "scripted", "model")
