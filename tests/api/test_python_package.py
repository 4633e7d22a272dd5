"""The Python package, and through it the C interface."""

import concurrent.futures
import json
import re
import threading

import jsonschema
import numpy as np
import pytest
from myna import Error, ErrorCode, EventKind, Finish, Model
from server_models import IDS, SCRIPTS

TIDE = {
    "type": "object",
    "properties": {"port": {"type": "string", "maxLength": 8}, "days": {"enum": [2, 3]}},
    "required": ["port", "days"],
}
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": TIDE}}]


@pytest.fixture(scope="module")
def scripted(load):
    return load("scripted")


@pytest.fixture(scope="module")
def dense(load):
    return load("dense")


def ask(script):
    return [{"role": "user", "content": f"say {script}"}]


def test_tokenizes_and_back(dense):
    text = "é\0<|im_end|>"
    tokens = dense.tokenize(text)
    assert tokens.dtype == np.int32
    assert tokens.tolist() == [IDS["<s>"], 0xC3, 0xA9, 0, IDS["<|im_end|>"]]
    assert dense.detokenize(tokens[1:], show_special=True) == text
    assert dense.detokenize(tokens) == "é\0"
    assert len(dense.tokenize(text, add_special=False, parse_special=False)) == len(text.encode())
    assert (dense.context_length, dense.vocabulary_size) == (2048, len(IDS))


def test_streamed_pieces_make_the_result(scripted):
    stream = scripted.stream("<cue:accents>", temperature=0)
    events = list(stream)
    result = stream.result()
    assert "".join(event.text for event in events) == result.text == SCRIPTS["accents"]
    assert [e.token for e in events if e.kind == EventKind.TOKEN] == result.tokens.tolist()
    assert (result.finish, result.prompt_tokens, result.logprobs.size) == (Finish.COMPLETE, 2, 0)
    assert list(stream) == []


def test_says_why_a_reply_ended(scripted, load):
    stopped = scripted.generate("<cue:count>", temperature=0, stop=[" three"])
    assert (stopped.finish, stopped.text) == (Finish.STOP, "one two")
    cut = scripted.generate([IDS["<cue:forever>"]], temperature=0, max_tokens=3)
    assert (cut.finish, len(cut.tokens)) == (Finish.MAX_TOKENS, 3)
    with pytest.raises(ValueError, match="unfinished"):
        cut.json()
    full = load("scripted", context_length=64).generate("<cue:forever>", temperature=0)
    assert full.finish == Finish.CONTEXT_FULL


def test_waiting_releases_the_gil_and_another_thread_cancels(load):
    with load("scripted", context_length=65536) as model:
        stream = model.stream("<cue:forever>", temperature=0)
    assert next(stream.text()) == "zz"
    threading.Timer(0.05, stream.cancel).start()
    result = stream.result()
    assert result.finish == Finish.CANCELLED and set(result.text) == {"z"}
    with pytest.raises(Error, match="closed"):
        model.tokenize("a")


def test_batches_and_threads_give_what_each_prompt_gives_alone(dense):
    prompts = [f"prompt {number}" for number in range(300)]
    options = {"seed": 2**63 + 1, "max_tokens": 3}
    batch = [result.tokens.tolist() for result in dense.generate_batch(prompts, **options)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        alone = pool.map(
            lambda text: dense.generate(text, **options).tokens.tolist(), prompts[::25]
        )
    assert batch[::25] == list(alone)
    assert len({tuple(tokens) for tokens in batch}) > 10


def test_scores_are_those_of_generating(dense):
    prompt = dense.tokenize("abc")
    reply = dense.generate(prompt, temperature=0, max_tokens=4, ignore_eos=True, logprobs=3)
    assert reply.top_tokens.shape == reply.top_logprobs.shape == (4, 3)
    assert reply.top_tokens[:, 0].tolist() == reply.tokens.tolist()
    scored = dense.score([*prompt, *reply.tokens], logprobs=len(IDS))
    assert scored.finish == Finish.COMPLETE
    assert scored.tokens.tolist() == [*prompt[1:], *reply.tokens]
    np.testing.assert_allclose(scored.logprobs[-4:], reply.logprobs, atol=1e-5)
    np.testing.assert_allclose(np.exp(scored.top_logprobs).sum(axis=1), 1, atol=1e-4)


def test_structured_output_holds_a_random_model(dense):
    for seed in range(5):
        jsonschema.validate(dense.generate("a", seed=seed, json_schema=TIDE).json(), TIDE)
        jsonschema.validate(dense.chat(ask("a"), seed=seed, json_schema=TIDE).json(), TIDE)
        assert re.fullmatch("[α-ω]{3}", dense.generate("a", seed=seed, regex="[α-ω]{3}").text)
    assert dense.generate("a", grammar='root ::= "yes" | "no"').text in ("yes", "no")


def test_chat_parts_reasoning_and_calls_from_the_text(scripted):
    thought = scripted.chat(ask("think"), temperature=0)
    assert thought.reasoning.strip() == "The moon pulls on the sea."
    assert thought.text == "High tide is at noon."
    stream = scripted.stream_chat(ask("calls"), tools=TOOLS, temperature=0)
    assert [event.text for event in stream if event.kind == EventKind.CALL] == ["tide", "tide"]
    calls = stream.result().calls
    assert [json.loads(call.arguments)["port"] for call in calls] == ["Oban", "Wick"]


def test_embeds(load):
    texts = ["a", "longer text"]
    model = load("dense", pooling="mean")
    means = model.embed(texts, normalize=False)
    rows = load("dense", pooling="none").embed(texts[1:], normalize=False)
    assert (means.shape, means.dtype, rows.shape) == ((2, 64), np.float32, (12, 64))
    np.testing.assert_allclose(rows.mean(axis=0), means[1], atol=1e-4)
    lengths = np.linalg.norm(model.embed(texts, normalize=True), axis=1)
    np.testing.assert_allclose(lengths, 1, atol=1e-5)
    assert model.embed([]).shape == (0, model.embedding_width)


@pytest.mark.parametrize(
    ("call", "code", "message"),
    [
        (lambda m: m.generate("a", temprature=1), "INVALID_INPUT", "no option 'temprature'"),
        (lambda m: m.generate("a", max_tokens=1.5), "INVALID_INPUT", "'max_tokens' must be"),
        (lambda m: m.generate("a", regex="a", grammar="b"), "INVALID_INPUT", "only one of"),
        (lambda m: m.generate("a" * 3000), "PROMPT_TOO_LONG", "2048"),
        (lambda m: m.generate([10**6]), "INVALID_INPUT", "1000000"),
        (lambda m: m.detokenize([-1]), "INVALID_INPUT", "-1"),
        (lambda m: m.detokenize([2**32]), "INVALID_INPUT", "out of range"),
        (lambda m: m.chat([{"content": "a"}]), "INVALID_INPUT", "role"),
        (lambda m: m.embed(["a"]), "INVALID_INPUT", "'embeddings'"),
        (lambda m: m.chat(ask("a"), json_schema={"uniqueItems": True}), "UNSUPPORTED", "#/unique"),
        (lambda _: Model("/no/such/model.gguf"), "NOT_FOUND", "/no/such/model.gguf"),
    ],
)
def test_errors_name_their_cause(dense, call, code, message):
    with pytest.raises(Error, match=message) as raised:
        call(dense)
    assert raised.value.code == ErrorCode[code]
    assert dense.generate("a", max_tokens=1).prompt_tokens == 2
