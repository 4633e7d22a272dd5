"""llama-server's own routes."""

import json
import re

import jsonschema
import pytest
from server_harness import user
from server_models import IDS, PIECES, SCRIPTS, TEMPLATE


def test_completion_fields(scripted):
    reply = scripted.json("/completion", {"prompt": "<cue:count>", "return_tokens": True})
    tokens = [IDS[piece] for piece in [*PIECES["count"], "<|im_end|>"]]
    expected = {
        "content": "one two three four",
        "tokens": tokens,
        "prompt": "<s><cue:count>",
        "stop": True,
        "stop_type": "eos",
        "truncated": False,
        "tokens_evaluated": 2,
        "tokens_predicted": len(tokens),
    }
    assert {key: reply[key] for key in expected} == expected
    assert reply["timings"]["prompt_n"] + reply["timings"]["cache_n"] == 2
    assert reply["generation_settings"]["top_k"] == 40


def test_a_stream_adds_up_to_the_whole(scripted):
    body = {"prompt": "<cue:count>", "stop": ["o thr"], "n_probs": 2, "return_tokens": True}
    whole = scripted.json("/completion", body)
    *chunks, last = scripted.events("/completion", body)
    assert "".join(chunk["content"] for chunk in chunks) == whole["content"] == "one tw"
    for key in ["tokens", "completion_probabilities"]:
        assert [item for chunk in chunks for item in chunk[key]] == whole[key]
    assert (last["content"], last["stop_type"], last["stopping_word"]) == ("", "word", "o thr")


def test_prompts_can_mix_ids_and_text(scripted):
    first, second = scripted.json("/completion", {"prompt": [["a", 98, "c"], [100, "e"]]})
    assert (first["prompt"], second["prompt"]) == ("<s>abc", "de")


def test_a_full_context_is_reported(scripted):
    reply = scripted.json("/completion", {"prompt": "z" * 4090})
    assert (reply["stop_type"], reply["truncated"], reply["tokens_predicted"]) == ("limit", True, 5)


def test_progress_is_streamed_on_request(scripted):
    body = {"prompt": "p" * 1200, "return_progress": True, "cache_prompt": False, "n_predict": 0}
    done = [c["prompt_progress"]["processed"] for c in scripted.events("/completion", body)[:-1]]
    assert len(done) > 1 and done == sorted(done) and done[-1] == 1201


def test_an_editors_limits_end_the_code(scripted):
    reply = scripted.json("/completion", {"prompt": "<cue:code>", "n_indent": 4})
    assert (reply["content"], reply["stop_type"]) == ("if x:\n    y()\n", "limit")
    body = {"prompt": "a", "t_max_predict_ms": 1, "logit_bias": [["\n", 100]], "n_predict": 4000}
    assert scripted.json("/completion", body)["tokens_predicted"] < 4000
    scripted.wait_until_idle()


def test_infill_as_llama_vim_sends_it(scripted):
    body = {
        "input_prefix": "def f",
        "prompt": "(",
        "input_suffix": "<s>",
        "input_extra": [{"filename": "a.py", "text": "A"}],
        "samplers": ["top_k", "top_p", "infill"],
        "response_fields": ["prompt", "tokens_evaluated", "timings/predicted_n", "no/such"],
    }
    assert scripted.json("/infill", body) == {
        "prompt": "<s><|file_sep|>a.py\nA<|file_sep|>current\n"
        "<|fim_prefix|>def f(<|fim_suffix|><s><|fim_middle|>",
        "tokens_evaluated": 6 + len("a.py\nAcurrent\ndef f(<s>"),
        "timings/predicted_n": 1,
    }
    warming = {"n_predict": 0, "samplers": [], "response_fields": [""]}
    assert scripted.json("/infill", body | warming) == {}


def test_tokenize_and_detokenize(scripted):
    def tokenize(**body):
        return scripted.json("/tokenize", body)["tokens"]

    assert tokenize(content="a<think>") == [97, IDS["<think>"]]
    assert tokenize(content="<s>", parse_special=False) == list(b"<s>")
    assert tokenize(prompt="a", add_special_tokens=True) == [IDS["<s>"], 97]
    assert tokenize(content="aé", with_pieces=True)[:2] == [
        {"id": 97, "piece": "a"},
        {"id": 0xC3, "piece": [0xC3]},
    ]
    text = SCRIPTS["accents"] + '"\\\x00\t<think>'
    reply = scripted.json("/detokenize", {"tokens": tokenize(content=text)})
    assert reply == {"content": text, "prompt": text}
    assert scripted.json("/tokenizer_info")["eos_token"] == "<|im_end|>"


def test_apply_template_joins_parts(scripted):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    messages = [{"role": "developer", "content": "d"}, *user(parts)]
    assert scripted.json("/apply-template", {"messages": messages})["prompt"] == (
        "<|im_start|>system\nd<|im_end|>\n<|im_start|>user\na\nb<|im_end|>\n<|im_start|>assistant\n"
    )


SHOW = "{% for m in messages %}{% if RULE %}{{ ELSE }}{% else %}[{{ m.role }} {{ m.content }}]"
LATE_SYSTEM = "m.role == 'system' and not loop.first"
AS_USER_TEXT = "[system S\n\nT][user U][assistant A][user L\n\nV]"


@pytest.mark.parametrize(
    "rule, otherwise, expected",
    [
        ("false", "''", "[system S][system T][user U][assistant A][system L][user V]"),
        (LATE_SYSTEM, "raise_exception('late')", AS_USER_TEXT),
        (LATE_SYSTEM, "''", AS_USER_TEXT),
        (
            "m.role == 'system'",
            "raise_exception('no')",
            "[user S\n\nT\n\nU][assistant A][user L\n\nV]",
        ),
    ],
)
def test_system_messages_keep_their_place(start, tmp_path, rule, otherwise, expected):
    template = tmp_path / "template.jinja"
    source = SHOW.replace("RULE", rule).replace("ELSE", otherwise)
    template.write_text(source + "{% endif %}{% endfor %}")
    roles = ["system", "system", "user", "assistant", "system", "user"]
    messages = [{"role": r, "content": c} for r, c in zip(roles, "STUALV", strict=True)]
    server = start("--chat-template-file", template)
    assert server.json("/apply-template", {"messages": messages})["prompt"] == expected


def test_properties_and_slots(scripted):
    properties = scripted.json("/props")
    assert properties["chat_template"] == TEMPLATE
    assert properties["default_generation_settings"]["n_ctx"] == 4096
    slots = scripted.json("/slots")
    assert [slot["is_processing"] for slot in slots] == [False] * properties["total_slots"]


def test_metrics_count_tokens(scripted):
    before = [scripted.metric(name) for name in ["prompt_tokens_total", "tokens_predicted_total"]]
    scripted.json("/completion", {"prompt": "abcz", "n_predict": 3, "cache_prompt": False})
    scripted.wait_until_idle()
    assert scripted.metric("prompt_tokens_total") == before[0] + 5
    assert scripted.metric("tokens_predicted_total") == before[1] + 3
    replies = scripted.metric("time_to_first_token_seconds_count")
    assert 1 <= replies < scripted.metric("responses_total")


def test_the_openapi_description_matches_the_routes(scripted):
    description = scripted.json("/openapi.json")
    schemas = description["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/(\w+)", json.dumps(description))) == set(schemas)
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    for path, operations in description["paths"].items():
        for method in operations:
            target = path.replace("{file}", "app.js")
            response = scripted.send(
                target, b"[]" if method == "post" else None, method=method.upper()
            )
            expected = 400 if method == "post" else 404 if "{id}" in path else 200
            assert response.status == expected and "no route" not in response.text, path
