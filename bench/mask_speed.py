"""The processor time that structured output costs for each token.

Every run compiles its grammar and starts a new matcher, so nothing is cached beforehand.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

import huggingface_hub

MODELS = ["openai-community/gpt2"]
TEXT = {"type": "string"}
NOTE = (
    "The tide turns at half past four, so we leave the harbour early and bring the spare chart. "
    'Tell Zoë that the "north buoy" has moved.\n'
)


def record(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


EVENT = record(
    ["title", "start", "guests"],
    title={"type": "string", "minLength": 1, "maxLength": 80},
    start={"type": "string", "format": "date-time"},
    minutes={"type": "integer", "minimum": 5, "maximum": 480},
    guests={
        "type": "array",
        "items": record(["email"], email={"type": "string", "format": "email"}, name=TEXT),
    },
    notes=TEXT,
)
EVENT_VALUE = {
    "title": "Sail to the islands",
    "start": "2031-05-17T09:30:00Z",
    "minutes": 90,
    "guests": [{"email": "skipper@example.org", "name": "Skipper"}, {"email": "a.b@example.com"}],
    "notes": NOTE,
}
CASES = {
    "weather tool": (
        record(["city"], city=TEXT, unit={"enum": ["celsius", "kelvin"]}, days={"type": "integer"}),
        {"city": "Oban, Scotland", "unit": "celsius", "days": 2},
    ),
    "calendar tool": (EVENT, EVENT_VALUE),
    "file tool, maxLength 524288": (
        record(["path", "text"], path=TEXT, text={"type": "string", "maxLength": 524288}),
        {"path": "notes/tide.txt", "text": NOTE * 10},
    ),
    "any JSON object": ({"type": "object"}, EVENT_VALUE),
    "pattern with maxLength": (
        {"type": "string", "pattern": "^[A-Za-z ,.]+$", "maxLength": 200},
        NOTE[:89],
    ),
}


def measure(tool: Path, model: str, runs: int) -> None:
    path = model
    if not Path(model).exists():
        path = huggingface_hub.snapshot_download(
            model, allow_patterns=["tokenizer*", "config.json"]
        )
    jobs = [{"regex": "a"}] + [
        {"schema": schema, "timed": json.dumps(value, ensure_ascii=False)}
        for _ in range(runs)
        for schema, value in CASES.values()
    ]
    output = subprocess.run([tool, path], input=json.dumps(jobs).encode(), stdout=subprocess.PIPE)
    output.check_returncode()
    first, *results = json.loads(output.stdout)
    print(f"\n{model}: indexed once in {1000 * first['compile_seconds']:.0f} ms\n")
    print("| schema | tokens | compile (ms) | each token (microseconds) |\n|---|--:|--:|--:|")
    for index, name in enumerate(CASES):
        own = results[index :: len(CASES)]
        if "error" in own[0]:
            print(f"| {name} | {own[0]['error']} |")
            continue
        compiling = statistics.median(result["compile_seconds"] for result in own)
        masking = statistics.median(result["mask_seconds"] for result in own)
        tokens = own[0]["tokens"]
        print(f"| {name} | {tokens} | {1000 * compiling:.1f} | {1e6 * masking / tokens:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="hub names, folders or GGUFs")
    parser.add_argument("--tool", type=Path, default=Path("build/try_grammars"))
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    for model in arguments.models:
        measure(arguments.tool, model, arguments.runs)


if __name__ == "__main__":
    main()
