"""POST /v1/systemone, through TypeSafe's own client and plainly."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import typesafe_sdk
from server_harness import Server
from typesafe_sdk import Choice, Noul, Score, TypeSafeClient

MODELS = ["clef", "chat", "openjev", "lev", "nimble", "kev"]
NOUL = {"type": "noul", "instructions": "Is it the best?"}


@pytest.fixture(scope="module")
def decider(myna, decision_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name in MODELS:
        os.link(decision_model(f"{name}.gguf")[0], folder / f"{name}.gguf")
    command = [
        myna,
        "serve",
        "--models-dir",
        folder,
        "--models-max",
        len(MODELS),
        "--device",
        "cpu",
    ]
    server = Server(command, folder / "log", wait=False)
    yield server
    server.stop()


def test_the_client_works_unchanged(myna, decision_model, tmp_path):
    server = Server([myna, "serve", "-m", decision_model("clef.gguf")[0]], tmp_path / "log")
    questions = {
        "cause": Choice(instructions="What broke?", criteria={"network": None, "disk": "full"}),
        "impact": Score(instructions="How bad?", criteria=["harmless", "minor", "serious"]),
        "retry": Noul(instructions="Retry?"),
    }
    state = {"log": "no space left " * 100}  # Long enough for the client to compress it.
    try:
        with TypeSafeClient(api_key="any", base_url=server.url, compression="zstd") as client:
            reply = client.system_one(state=state, questions=questions)
            (listed,) = client.models.list().models
            with pytest.raises(
                typesafe_sdk.TypeSafeBadRequestError, match=r"questions\.a: criteria"
            ):
                client.system_one(state="a", questions={"a": Score(criteria=["x"] * 11)})
    finally:
        server.stop()
    assert reply.model == listed.name == "clef.gguf" and reply.request_id
    assert list(reply.answers) == list(questions)
    assert list(reply.answers["cause"].probabilities) == ["disk", "network"]
    assert sum(reply.answers["impact"].probabilities.values()) == pytest.approx(1)
    assert 0 < reply.answers["retry"].noul < 1
    assert reply.usage.input_tokens > 300 and reply.usage.output_tokens == 0


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def asking(**question):
    return {"questions": {"q": question}}


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"state": None}, 400, "state is required"),
        ({"questions": {}}, 400, "questions must be"),
        ({"questions": [NOUL]}, 400, "questions must be"),
        ({"questions": {"q": "Is it?"}}, 400, "questions.q: must be an object"),
        (asking(type="box"), 400, "questions.q: type must be"),
        (asking(type="choice", criteria=["a"]), 400, "questions.q: criteria"),
        (asking(type="choice", criteria={}), 400, "questions.q: criteria"),
        (asking(type="choice", criteria=dict.fromkeys(range(256))), 400, "1 to 255"),
        (asking(type="score", criteria=["a"]), 400, "2 to 10"),
        (asking(type="noul", criteria=["a"]), 400, "questions.q: criteria"),
        ({"questions": {"": {"type": "noul"}}}, 400, "must not be empty"),
        ({"state": nested(129)}, 400, "deeper than 128"),
        ({"videos": ["a"]}, 400, "videos"),
        ({"images": ["data:,"] * 9}, 400, "at most 8"),
        ({"images": ["data:,"]}, 501, "only text"),
        ({"state": [{"role": "user", "content": [{"type": "image_url"}]}]}, 501, "only text"),
        (
            asking(type="choice", criteria=dict.fromkeys(range(53))) | {"model": "openjev"},
            400,
            "questions.q: this model takes at most 52 options",
        ),
    ],
)
def test_a_faulty_request_is_refused(decider, change, status, message):
    body = {"model": "clef", "state": "a", "questions": {"q": NOUL}} | change
    error = decider.json("/v1/systemone", body, status)["error"]
    kind = "invalid_request_error" if status == 400 else "not_supported_error"
    assert (error["code"], error["type"]) == (status, kind) and message in error["message"]


@pytest.mark.parametrize("model", ["clef", "chat"])
def test_a_state_beyond_the_context_is_refused(decider, model):
    body = {"model": model, "state": " the" * 5000, "questions": {"q": NOUL}}
    assert decider.json("/v1/systemone", body, 400)["error"]["type"] == "exceed_context_size_error"


def test_a_model_with_a_head_only_decides(decider):
    chat = {"model": "clef", "messages": [{"role": "user", "content": "a"}]}
    for path, body in [
        ("/v1/chat/completions", chat),
        ("/v1/completions", {"model": "clef", "prompt": "a"}),
        ("/v1/embeddings", {"model": "kev", "input": "a"}),
    ]:
        assert "/v1/systemone" in decider.json(path, body, 501)["error"]["message"]


def test_the_listing_says_whose_probabilities_are_not_calibrated(decider):
    for model in ["clef", "chat"]:
        decider.json("/models/load", {"model": model})
    listing = decider.json("/v1/models")
    descriptions = {model["name"]: model["description"] for model in listing["models"]}
    assert "not calibrated" in descriptions["chat"] and "not calibrated" not in descriptions["clef"]
    entries = {model["id"]: model for model in listing["data"]}
    assert entries["clef"]["architecture"]["output_modalities"] == ["decisions"]
    assert entries["chat"]["decisions"] == {"family": "chat", "calibrated": False}


@pytest.mark.parametrize("model", MODELS)
def test_ten_questions_compute_the_state_once(decider, model):
    def tokens_computed(first_word, count):
        questions = {str(i): {"type": "noul", "instructions": f"Is it {i}?"} for i in range(count)}
        body = {"model": model, "state": first_word + " the" * 2000, "questions": questions}
        before = decider.metric("prompt_tokens_total")
        decider.json("/v1/systemone", body)
        return decider.metric("prompt_tokens_total") - before

    decider.json("/models/load", {"model": model})
    assert 2000 < tokens_computed("a", 10) < 1.5 * tokens_computed("b", 1)


def test_requests_at_once_do_not_share_the_head(decider):
    def ask(index):
        body = {"model": "clef", "state": f"{index} the " * index, "questions": {"q": NOUL}}
        return decider.json("/v1/systemone", body)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(1, 17))) == list(map(ask, range(1, 17)))
