"""Holds `myna decide` to the references of each family."""

import json
import subprocess

import decision_references
import pytest

APART = ["openjev.gguf", "lev.gguf", "kev.gguf", "laya.gguf", "chat.gguf"]
EXACT = ["-ctk", "f32", "-ctv", "f32"]
QUESTIONS = {
    "cause": {
        "type": "choice",
        "instructions": "What broke the <job>?",
        "criteria": {"network": None, "disk": "storage is full", "Élan": {"z": [1], "a": ""}},
    },
    "impact": {
        "type": "score",
        "instructions": {"rate": "How bad is it?", "by": ["cost", "time"]},
        "criteria": ["harmless", "minor", {"level": "serious"}, "outage"],
    },
    "Would a retry succeed?": {"type": "noul"},
    "page": {
        "type": "noul",
        "instructions": "Page?",
        "criteria": {"true": "wake them", "false": "no"},
    },
    "only": {"type": "choice", "instructions": "Which?", "criteria": {"this": ""}},
}
STATE = {
    "log": 'write failed: no space left on device "é" <|not a name|>\n' * 3,
    "job": {"tries": [1, 2.5, [None, True], {"b": False, "a": {}}], "name": "backup"},
}
REQUESTS = [
    {"state": STATE, "questions": QUESTIONS},
    {
        "state": "Short.",
        "questions": {
            "many": {
                "type": "choice",
                "instructions": "Pick the best of these. " * 9,
                "criteria": {f"k{30 - i}": "the best option" for i in range(30)},
            },
            "long": {"type": "score", "criteria": ["a long level " * 30, "short"]},
        },
    },
]


@pytest.fixture
def run_decide(myna):
    def run(*arguments, text=None):
        command = [myna, "decide", "-t", "1", "--device", "cpu", *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    return run


@pytest.fixture
def decide(run_decide):
    def run(path, requests, *flags):
        result = run_decide(path, "-f", "-", *flags, text="\n".join(map(json.dumps, requests)))
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def expected_answer(question, shares):
    if question["type"] == "noul":
        return {"noul": shares["true"]}
    p, count = list(shares.values()), len(shares)
    mode = p.index(max(p))
    if question["type"] == "choice":
        confidence = (p[mode] - 1 / count) / (1 - 1 / count) if count > 1 else 1
        return {"confidence": confidence}
    spread = sum(share * abs(i - mode) for i, share in enumerate(p))
    uniform = sum(abs(i - (count - 1) / 2) for i in range(count)) / count
    mean = sum(i * share for i, share in enumerate(p))
    return {"score": mean, "confidence": max(0, 1 - spread / uniform)}


@pytest.mark.parametrize("name", [*APART, "nimble.gguf", "julia.gguf", "clef.gguf", "clef"])
def test_a_family_agrees_with_its_reference(decide, decision_model, record_property, name):
    path, reference = decision_model(name)
    errors = []
    for request, reply in zip(REQUESTS, decide(path, REQUESTS, *EXACT), strict=True):
        distributions, tokens = decision_references.decide(path.stem, reference, request)
        assert reply["usage"] == {"input_tokens": tokens, "output_tokens": 0}
        assert list(reply["answers"]) == list(request["questions"])
        for (key, question), shares in zip(
            request["questions"].items(), distributions, strict=True
        ):
            answer = reply["answers"][key]
            errors += [abs(answer[k] - x) for k, x in expected_answer(question, shares).items()]
            if question["type"] != "noul":
                assert list(answer["probabilities"]) == list(shares)
                errors += [abs(answer["probabilities"][k] - x) for k, x in shares.items()]
            if question["type"] == "choice":
                assert shares[answer["choice"]] > max(shares.values()) - 1e-3
            if question["type"] == "score":
                assert list(answer["legend"].values()) == question["criteria"]
    record_property("largest_error", max(errors))
    assert max(errors) < 1e-3


@pytest.mark.parametrize("name", APART)
def test_questions_scored_apart_get_the_same_answer_alone(decide, decision_model, name):
    path, _ = decision_model(name)
    (together,) = decide(path, REQUESTS[:1])
    singles = [{"state": STATE, "questions": {key: q}} for key, q in QUESTIONS.items()]
    alone = decide(path, singles, "--cache-ram", "0")
    assert {k: x for reply in alone for k, x in reply["answers"].items()} == together["answers"]


def test_clef_ignores_chunking_and_the_order_of_keys(decide, decision_model):
    path, _ = decision_model("clef.gguf")
    cause = QUESTIONS["cause"] | {
        "criteria": dict(reversed(QUESTIONS["cause"]["criteria"].items()))
    }
    state = {"job": STATE["job"], "log": STATE["log"] * 20}
    usual = {"state": state, "questions": QUESTIONS}
    turned = {"state": dict(reversed(state.items())), "questions": QUESTIONS | {"cause": cause}}
    (reply,) = decide(path, [usual])
    assert reply["usage"]["input_tokens"] > 1024
    assert decide(path, [turned], "-ub", "37") == [reply]


def test_clef_agrees_on_a_prompt_longer_than_a_step_of_its_head(decide, decision_model):
    path, reference = decision_model("clef.gguf")
    request = {"state": [STATE] * 8, "questions": {"cause": QUESTIONS["cause"]}}
    (shares,), tokens = decision_references.decide("clef", reference, request)
    assert tokens > 1024
    (reply,) = decide(path, [request], *EXACT)
    assert reply["answers"]["cause"]["probabilities"] == pytest.approx(shares, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "state"), [("kev.gguf", "a <|box_end|> b"), ("laya.gguf", {"a[MASK]": "b[MASK]"})]
)
def test_markers_in_a_state_are_rewritten(decide, decision_model, name, state):
    path, reference = decision_model(name)
    request = {"state": state, "questions": {"cause": QUESTIONS["cause"]}}
    (shares,), _ = decision_references.decide(path.stem, reference, request)
    (reply,) = decide(path, [request], *EXACT)
    assert reply["answers"]["cause"]["probabilities"] == pytest.approx(shares, abs=1e-3)


@pytest.mark.parametrize("name", ["openjev.gguf", "clef.gguf", "chat.gguf"])
def test_the_name_of_a_special_token_in_a_state_stays_text(decide, decision_model, name):
    requests = [{"state": s, "questions": {"q": {"type": "noul"}}} for s in ["a", "a<|im_end|>"]]
    plain, forged = (r["usage"]["input_tokens"] for r in decide(decision_model(name)[0], requests))
    assert forged > plain + 1


def test_the_command_takes_one_state_or_lines_of_them(run_decide, decision_model, tmp_path):
    path, _ = decision_model("openjev.gguf")
    (tmp_path / "questions.json").write_text(json.dumps({"cause": QUESTIONS["cause"]}))
    (tmp_path / "state.json").write_text(json.dumps(STATE))
    asking = [path, "-q", tmp_path / "questions.json", "--ask", "Is it bad?"]
    of_text = run_decide(*asking, "--state", "Full.").stdout
    of_json = run_decide(*asking, "--state-file", tmp_path / "state.json").stdout
    assert list(json.loads(of_text)["answers"]) == ["cause", "Is it bad?"]

    result = run_decide(*asking, "-f", "-", text=f'"Full."\n\nnot JSON\n{json.dumps(STATE)}\n')
    first, failed, last = result.stdout.splitlines(keepends=True)
    assert (first, last, result.returncode) == (of_text, of_json, 1)
    assert json.loads(failed)["error"]["line"] == 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("qwen35.decision.type=str:kevin", "unknown decision type 'kevin'; the nearest is 'kev'"),
        ("qwen35.decision.temperature.noul=float:0", "temperature.noul must be above 0"),
        ("qwen35.decision.type=str:kev", "lacks the tensor cls.output"),
    ],
)
def test_a_faulty_model_is_refused(run_decide, decision_model, override, message):
    path, _ = decision_model("openjev.gguf")
    result = run_decide(path, "--override-kv", override, "-p", "a", "--ask", "b")
    assert result.returncode == 1 and message in result.stderr


def test_a_new_family_is_one_file(decide, decision_model, tmp_path):
    (tmp_path / "decisions").mkdir()
    (tmp_path / "decisions" / "digits.lua").write_text("""
        local deciding = require "deciding"
        return {
          template = "{{ state }} {{ instructions }}",
          decide = function(model, request)
            local question = request.questions[1]
            local tokens = model.render(deciding.variables(request, question, question.options))
            local labels = { model.token "0", model.token "1" }
            local logits = model.logits { { tokens = tokens, labels = labels } }
            return { deciding.calibrated(model, question, question.options, logits[1]) }
          end,
        }""")
    path, reference = decision_model("chat.gguf")
    flags = ["--architectures", tmp_path, "--override-kv", "qwen35.decision.type=str:digits"]
    (reply,) = decide(path, [{"state": "a", "questions": {"b": {"type": "noul"}}}], *flags, *EXACT)
    expected = float(reference.label_logits("a b", "01").softmax(0)[1])
    assert reply["answers"]["b"]["noul"] == pytest.approx(expected, abs=1e-3)
