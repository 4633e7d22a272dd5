"""Holds the Jinja engine and the chat templates to the renderer of transformers, byte for byte."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from transformers import PreTrainedTokenizerBase

SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}


def tool(name, description, properties, required):
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def call(identifier, name, **arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": identifier, "type": "function", "function": function}


def result(identifier, name, content):
    return {"role": "tool", "tool_call_id": identifier, "name": name, "content": content}


def says(role, content, **fields):
    return {"role": role, "content": content, **fields}


TOOLS = [
    tool(
        "tide",
        'High & low water at a <port>, "météo" aside.\nIt\'s hourly.',
        {
            "port": {"type": "string", "description": "Port", "enum": ["Oban", "Brést"]},
            "days": {"type": "integer", "description": "Days", "default": 1, "minimum": 0.5},
        },
        ["port"],
    ),
    tool(
        "plan",
        "Plans a trip.",
        {
            "stops": {"type": "array", "description": "Stops", "items": {"type": "string"}},
            "crew": {
                "type": "object",
                "description": "Crew",
                "properties": {"size": {"type": "number", "description": "Size"}},
                "required": ["size"],
                "additionalProperties": {"type": "string"},
            },
            "night": {"type": "boolean", "description": "By night", "nullable": True},
        },
        [],
    ),
]
QUESTION = says("user", "  When is high water in Brést? 🌊\n")
TIDE = call("a1b2c3d4e", "tide", port='Bré"st\n', days=2)
PLAN = call("f5g6h7i8j", "plan", stops=["a", "b'c"], crew={"size": 1.0, "cook": None}, night=True)
TIDE_RESULT = result("a1b2c3d4e", "tide", '{"high": "06:10"}')
CONVERSATIONS = {
    "question": [QUESTION],
    "turns": [says("system", "Be brief. "), QUESTION, says("assistant", " At six."), QUESTION],
    "reasoning": [
        QUESTION,
        says("assistant", "At six.", reasoning_content="\nLook it up.\n"),
        says("user", "And low?"),
        says("assistant", "<think>\nSix hours on.\n</think>\n\nAt noon."),
    ],
    "call": [QUESTION, says("assistant", "", tool_calls=[TIDE]), TIDE_RESULT],
    "null content": [QUESTION, says("assistant", None, tool_calls=[TIDE], reasoning="Ask.")],
    "parallel calls": [
        says("system", "Use tools."),
        QUESTION,
        says("assistant", "Checking.", tool_calls=[TIDE, PLAN], reasoning_content="Two calls."),
        TIDE_RESULT,
        result("f5g6h7i8j", "plan", "Planned."),
        says("assistant", "All set."),
        says("user", "Thanks."),
    ],
}
SETTINGS = [
    ("prompt", {}),
    ("closed", {"enable_thinking": True, "thinking": True, "reasoning_effort": "high"}),
    ("prompt", {"enable_thinking": False, "documents": [{"doc_id": 1, "title": "T", "text": "x"}]}),
    ("continue", {}),
]
SNIPPET_VARIABLES = {
    "word": "héllo wörld",
    "numbers": [3, 1, 2, 1],
    "user": {"name": "Zoë", "age": 30.5, "nothing": None},
    "people": [
        {"name": "b", "age": 30, "pet": ["cat"]},
        {"name": "c", "age": 20},
        {"name": "a", "age": 30},
    ],
    "huge": 2**64 - 1,
}


def make_case(template, messages, tools=None, ending="prompt", variables=None):
    return {
        "template": template,
        "messages": messages,
        "tools": tools,
        "ending": ending,
        "variables": variables or {},
        "special_tokens": SPECIAL_TOKENS,
        "now": int(time.time()),
    }


@pytest.fixture(scope="module")
def render():
    built = Path(os.environ.get("MYNA", Path(__file__).parents[2] / "build" / "myna")).parent

    def run(cases):
        text = json.dumps(cases).encode()
        return json.loads(subprocess.check_output(built / "render_chats", input=text))

    return run


def reference(case):
    """What transformers renders, or None where it raises."""
    try:
        return PreTrainedTokenizerBase().apply_chat_template(
            case["messages"],
            tools=case["tools"],
            chat_template=case["template"],
            add_generation_prompt=case["ending"] == "prompt",
            continue_final_message=case["ending"] == "continue",
            tokenize=False,
            **case["variables"],
            **SPECIAL_TOKENS,
        )
    except Exception:
        return None


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_snippets_render_or_fail_as_in_transformers(render):
    lines = Path(__file__).with_name("snippets.txt").read_text().splitlines()
    sources = [line.replace("⏎", end) for line in lines for end in ("\n", "\r\n")]
    cases = [make_case(text, [QUESTION], variables=SNIPPET_VARIABLES) for text in set(sources)]
    differences = [
        (case["template"], ours, expected)
        for case, ours in zip(cases, render(cases), strict=True)
        if ours.get("text") != (expected := reference(case))
    ]
    assert differences == []


def compare_template(path, render):
    """Gives how many cases were compared, and those that differ."""
    cases = {
        (path.name, name, tools is not None, index): make_case(
            path.read_text(), messages, tools, ending, variables
        )
        for name, messages in CONVERSATIONS.items()
        for tools in (None, TOOLS)
        for index, (ending, variables) in enumerate(SETTINGS)
    }
    rendered = zip(cases.items(), render(list(cases.values())), strict=True)
    # Where transformers raises, myna may still render, after filling in what the template needs.
    pairs = [(key, ours, text) for (key, case), ours in rendered if (text := reference(case))]
    return len(pairs), [pair for pair in pairs if pair[1].get("text") != pair[2]]


def test_published_templates_render_as_in_transformers(shared, render):
    paths = sorted((shared / "data" / "templates").glob("*.jinja"))
    assert paths
    for path in paths:
        compared, differences = compare_template(path, render)
        assert compared >= 6, path.name
        assert differences == []


def test_published_templates_take_openai_requests(shared, render):
    """Text parts, null content, arguments as text and long ids, which many templates refuse."""
    function = {"name": "tide", "arguments": '{"port": "Oban"}'}
    messages = [
        says("user", [{"type": "text", "text": "High water?"}]),
        says("assistant", None, tool_calls=[{"id": "call_0123456789", "function": function}]),
        {"role": "tool", "tool_call_id": "call_0123456789", "content": "At six."},
    ]
    messages[1]["tool_calls"][0]["type"] = "function"
    bare = {"type": "function", "function": {"name": "bare"}}
    tools = [*TOOLS, bare, tool("terse", "", {"options": {"type": "object"}}, [])]
    sources = {p.name: p.read_text() for p in (shared / "data" / "templates").glob("*.jinja")}
    sources = {name: text for name, text in sources.items() if "tool_calls" in text}
    rendered = render([make_case(text, messages, tools) for text in sources.values()])
    faults = {
        name: ours
        for name, ours in zip(sources, rendered, strict=True)
        if "High water?" not in (text := ours.get("text", ""))
        or "'type': 'text'" in text
        or '\\"port\\"' in text
    }
    assert sources and faults == {}
