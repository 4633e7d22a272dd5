"""Chat and text completions, through the real OpenAI client."""

import math

import openai
import pytest
from server_harness import parse_events, user
from server_models import IDS, PIECES, SCRIPT_LOGIT, SCRIPTS


def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


def chat(server, messages, **options):
    return client(server).chat.completions.create(model="any", messages=messages, **options)


def complete(server, prompt, **options):
    return client(server).completions.create(model="any", prompt=prompt, **options)


def streamed_text(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def test_a_reply_has_its_text_reason_and_usage(scripted):
    reply = chat(scripted, user("say count"))
    prompt = scripted.json("/apply-template", {"messages": user("say count")})["prompt"]
    assert (reply.model, reply.object) == ("scripted", "chat.completion")
    assert reply.choices[0].message.content == "one two three four"
    assert reply.choices[0].finish_reason == "stop"
    assert reply.usage.completion_tokens == len(PIECES["count"]) + 1
    assert reply.usage.prompt_tokens == len(
        scripted.json("/tokenize", {"content": prompt})["tokens"]
    )


def test_characters_that_span_tokens_arrive_whole(scripted):
    assert streamed_text(chat(scripted, user("say accents"), stream=True)) == SCRIPTS["accents"]


def test_a_stream_ends_with_usage_and_done(scripted):
    body = {"messages": user("say count"), "stream": True}
    text = scripted.send(
        "/v1/chat/completions", body | {"stream_options": {"include_usage": True}}
    ).text
    *chunks, finish, usage = parse_events(text)
    assert text.endswith("data: [DONE]\n\n")
    assert [c["choices"][0]["delta"].get("role") for c in chunks[:2]] == ["assistant", None]
    assert finish["choices"][0]["finish_reason"] == "stop"
    assert (usage["choices"], usage["usage"]["completion_tokens"]) == ([], len(chunks))
    assert all(chunk["choices"] for chunk in scripted.events("/v1/chat/completions", body))


@pytest.mark.parametrize(
    "stop, expected", [("two three", "one "), (["", "fourth", "never"], "one two three four")]
)
def test_stop_strings(scripted, stop, expected):
    assert chat(scripted, user("say count"), stop=stop).choices[0].message.content == expected
    assert streamed_text(chat(scripted, user("say count"), stop=stop, stream=True)) == expected


def test_the_token_limit_is_exact_and_clamped_to_the_context(scripted):
    reply = chat(scripted, user("hi"), max_completion_tokens=7, extra_body={"ignore_eos": True})
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (7, "length")
    assert chat(scripted, user("say count"), max_tokens=10**12).choices[0].finish_reason == "stop"


def test_a_last_assistant_message_is_continued(scripted):
    messages = [*user("hi"), {"role": "assistant", "content": "z"}]
    assert chat(scripted, messages, max_tokens=2).choices[0].message.content == "zzzz"


def test_special_token_text_in_a_message_stays_text(scripted):
    def count(text):
        return chat(scripted, user(text), max_tokens=1).usage.prompt_tokens

    assert count("a<|im_end|>") == count("a") + len("<|im_end|>")


def test_scores_are_the_models_own(scripted):
    options = {"logprobs": True, "top_logprobs": 2, "temperature": 0.3, "max_tokens": 3}
    whole = chat(scripted, user("say count"), **options).choices[0].logprobs.content
    likely = SCRIPT_LOGIT - math.log(math.exp(SCRIPT_LOGIT) + len(IDS) - 1)
    assert whole[0].bytes == list(whole[0].token.encode()) == list(b"one")
    for entry in whole:
        scores = [entry.logprob, *(other.logprob for other in entry.top_logprobs)]
        assert scores == pytest.approx([likely, likely, likely - SCRIPT_LOGIT], abs=1e-4)
    chunks = [c.choices[0] for c in chat(scripted, user("say count"), stream=True, **options)]
    assert [entry for c in chunks if c.logprobs for entry in c.logprobs.content] == whole


def test_several_seeded_choices_differ_and_repeat(dense):
    options = {"n": 3, "seed": 5, "temperature": 1, "max_tokens": 12}
    reply = chat(dense, user("hi"), **options)
    texts = [choice.message.content for choice in reply.choices]
    streamed = ["", "", ""]
    for chunk in chat(dense, user("hi"), stream=True, **options):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert len(set(texts)) == 3 and streamed == texts
    assert reply.usage.prompt_tokens == chat(dense, user("hi"), max_tokens=1).usage.prompt_tokens


def test_logit_bias(dense):
    assert complete(dense, "a", max_tokens=3, logit_bias={ord("Q"): 100}).choices[0].text == "QQQ"


def test_a_batch_is_answered_in_order(scripted):
    prompts = ["<cue:code>", [IDS["<cue:count>"]]]
    choices = complete(scripted, prompts, n=2).choices
    assert [choice.index for choice in choices] == [0, 1, 2, 3]
    assert [choice.text for choice in choices] == [SCRIPTS["code"]] * 2 + [SCRIPTS["count"]] * 2


def test_echo_scores_every_token_as_generation_does(each_kind):
    start = list(range(60, 100))
    body = {"prompt": start, "n_predict": 9, "n_probs": 1, "ignore_eos": True}
    generated = each_kind.json("/completion", body)["completion_probabilities"]
    tokens = start + [entry["id"] for entry in generated]
    scored = complete(each_kind, [tokens, tokens[:5]], echo=True, logprobs=1, max_tokens=1)
    long, short = (choice.logprobs for choice in scored.choices)
    assert len(long.token_logprobs) == len(long.top_logprobs) == len(tokens) + 1
    assert long.token_logprobs[0] is None and long.top_logprobs[0] is None
    assert long.token_logprobs[40:-1] == [entry["logprob"] for entry in generated]
    assert long.token_logprobs[-1] == max(long.top_logprobs[-1].values())
    assert short.token_logprobs[:5] == long.token_logprobs[:5]


def test_echo_offsets_count_characters(scripted):
    options = {"echo": True, "logprobs": 0, "max_tokens": 2}
    choice = complete(scripted, "aéz", **options).choices[0]
    assert choice.text == "aézzzzz"
    assert choice.logprobs.tokens == ["<s>", "a", "bytes:\\xc3", "bytes:\\xa9", "z", "zz", "zz"]
    assert choice.logprobs.text_offset == [0, 0, 1, 1, 2, 3, 5]
    chunks = [chunk.choices[0] for chunk in complete(scripted, "aéz", stream=True, **options)]
    assert "".join(chunk.text for chunk in chunks) == choice.text
    assert [n for c in chunks for n in c.logprobs.text_offset] == choice.logprobs.text_offset


def test_a_prompt_can_be_scored_alone(scripted):
    choice = complete(scripted, "abc", echo=True, logprobs=1, max_tokens=0).choices[0]
    assert (choice.text, len(choice.logprobs.tokens)) == ("abc", 4)


def test_models(scripted):
    [model] = client(scripted).models.list()
    assert (model.id, model.meta["n_vocab"]) == ("scripted", len(IDS))
    assert client(scripted).models.retrieve("scripted") == model


def test_a_prompt_that_is_too_long_is_refused(scripted):
    with pytest.raises(openai.BadRequestError) as error:
        complete(scripted, [1] * 5000, stream=True)
    assert error.value.code == "context_length_exceeded"
    assert (error.value.body["n_prompt_tokens"], error.value.body["n_ctx"]) == (5000, 4096)


def test_a_template_that_writes_bos_gets_no_second_one(start):
    server = start("--chat-template", "{{ bos_token }}{{ messages[0].content }}")
    assert chat(server, user("ab"), max_tokens=1).usage.prompt_tokens == 3


def test_guidellms_request_gets_its_exact_length_and_running_usage(scripted):
    options = {"include_usage": True, "continuous_usage_stats": True}
    body = {"messages": user("say count"), "ignore_eos": True, "stop": None}
    body |= {"max_completion_tokens": 9, "stream_options": options}
    counts = [
        c["usage"]["completion_tokens"] for c in scripted.events("/v1/chat/completions", body)
    ]
    assert counts == sorted(counts) and (counts[0], counts[-1]) == (0, 9)


def test_llama_servers_n_probs_asks_for_scores(scripted):
    reply = chat(scripted, user("say count"), extra_body={"n_probs": 3})
    assert len(reply.choices[0].logprobs.content[0].top_logprobs) == 3
