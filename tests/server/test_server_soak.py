"""Every API at once, with clients that leave, for seconds here and minutes at full length."""

import itertools
import json
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_harness import TIDE_SCHEMA, TIDE_TOOL, encode_request, scaled, user

CLIENTS = scaled(16, 64)
# What a reply says, and not when, how fast or under which random id.
ESSENCE = re.compile(
    r'"(?:content|text|delta|thinking|arguments|partial_json|response|finish_reason)":"(?:[^"\\]|\\.)*"'
    r'|"embedding":\[[^]]*|"error":'
)


def request_number(number):
    """The path and body of a seeded request. No two have the same prompt or schema."""
    text = f"{number} " * (3 + number % 17)
    schema = TIDE_SCHEMA | {"properties": {"port": {"const": number}, "days": {"enum": [1, 2]}}}
    sampling = {"seed": number, "temperature": 1}
    body = {"model": ["dense", "recurrent"][number % 2], "stream": number % 3 == 0} | sampling
    chat = body | {"messages": user(text), "max_tokens": 16}
    kinds = [
        ("/v1/chat/completions", chat),
        ("/v1/chat/completions", chat | {"tools": [TIDE_TOOL], "tool_choice": "required"}),
        ("/v1/messages", chat | {"tools": [{"name": "tide", "input_schema": schema}]}),
        ("/v1/responses", body | {"input": text, "max_output_tokens": 16}),
        ("/api/chat", chat | {"format": schema, "options": sampling | {"num_predict": 16}}),
        ("/completion", body | {"prompt": text, "n_predict": 16, "json_schema": schema}),
        ("/v1/embeddings", {"model": "vectors", "input": [text, "a"]}),
    ]
    return kinds[number % len(kinds)]


def answer(server, number):
    response = server.send(*request_number(number))
    essence = ESSENCE.findall(response.text)
    assert response.status == 200 and essence and '"error":' not in essence, response.text
    return essence


@pytest.fixture
def server(start, models, tmp_path):
    (tmp_path / "models.ini").write_text(f"[vectors]\nmodel = {models}/dense\nembeddings = true\n")
    flags = ["--models-dir", models, "--models-preset", tmp_path / "models.ini", "-c", 4096]
    server = start(*flags, "-cram", 1, "--max-stored-bytes", 50_000, model=None)
    for number in range(7):
        answer(server, number)
    held = server.descriptors_and_threads()
    yield server
    server.wait_until_idle(held)


def test_each_reply_in_a_crowd_equals_its_solo_run(server):
    solo = [answer(server, number) for number in range(scaled(42, 420))]
    end = time.monotonic() + scaled(0, 300)
    with ThreadPoolExecutor(CLIENTS) as pool:
        while True:
            assert list(pool.map(lambda number: answer(server, number), range(len(solo)))) == solo
            if time.monotonic() > end:
                break


def test_memory_and_latency_stay_level(server):
    numbers = itertools.count(7)

    def visit(_):
        number = next(numbers)
        if number % 5 == 0:
            path, body = request_number(number)
            server.connect(encode_request(path, body | {"stream": True})).close()
        started = time.monotonic()
        answer(server, number)
        return time.monotonic() - started

    sizes, latencies = [], []
    end = time.monotonic() + scaled(0, 1800)
    with ThreadPoolExecutor(CLIENTS) as pool:
        while len(sizes) < 8 or time.monotonic() < end:
            latencies.append(statistics.median(pool.map(visit, range(scaled(42, 700)))))
            sizes.append(server.resident_bytes())

    def growth(values):
        """From the second quarter, when the caches are full, to the last."""
        quarter = len(values) // 4
        return statistics.median(values[-quarter:]) / statistics.median(
            values[quarter : 2 * quarter]
        )

    print(
        json.dumps(
            {"requests": next(numbers), "memory": growth(sizes), "latency": growth(latencies)}
        )
    )
    assert growth(sizes) < scaled(1.25, 1.02)
    assert growth(latencies) < scaled(float("inf"), 1.1)
