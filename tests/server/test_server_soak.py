"""Every API at once, with clients that leave, for seconds here and minutes at full length."""

import functools
import itertools
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_harness import PATIENCE, TIDE_SCHEMA, TIDE_TOOL, encode_request, scaled, user

CLIENTS = scaled(16, 64)
# What a reply says, and not when, how fast or under which random id.
ESSENCE = re.compile(
    r'"(?:content|text|delta|thinking|arguments|partial_json|response|status|\w+_reason)":'
    r'"(?:[^"\\]|\\.)*"'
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
def start_warm(start, models, tmp_path):
    (tmp_path / "models.ini").write_text(f"[vectors]\nmodel = {models}/dense\nembeddings = true\n")
    flags = ["--models-dir", models, "--models-preset", tmp_path / "models.ini", "-c", 4096]
    for timeout in ["--read-timeout", "--template-timeout", "--grammar-timeout"]:
        flags += [timeout, PATIENCE]

    def start_server():
        server = start(*flags, "-cram", 1, "--max-stored-bytes", 50_000, model=None)
        for number in range(7):
            answer(server, number)
        return server

    return start_server


@pytest.fixture
def server(start_warm):
    server = start_warm()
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


def visit(server, number):
    if number % 5 == 0:
        path, body = request_number(number)
        server.connect(encode_request(path, body | {"stream": True})).close()
    answer(server, number)


def slowdown(old, young, numbers):
    """The two take turns at the same requests, so that the machine's other work cancels out."""
    ratios = []
    for number in numbers:
        seconds = {}
        for server in [old, young] if number % 4 < 2 else [young, old]:
            started = time.monotonic()
            answer(server, number)
            seconds[server] = time.monotonic() - started
        ratios.append(seconds[old] / seconds[young])
    return statistics.median(ratios)


def test_memory_and_latency_stay_level(server, start_warm):
    numbers = itertools.count(7)

    def crowd(target):
        with ThreadPoolExecutor(CLIENTS) as pool:
            some = list(itertools.islice(numbers, scaled(42, 700)))
            list(pool.map(functools.partial(visit, target), some))

    sizes = []
    end = time.monotonic() + scaled(0, 1800)
    while len(sizes) < 8 or time.monotonic() < end:
        crowd(server)
        sizes.append(server.resident_bytes())
    # From the second quarter, when the caches are full, to the last.
    quarter = len(sizes) // 4
    growth = statistics.median(sizes[-quarter:]) / statistics.median(sizes[quarter : 2 * quarter])
    print("requests:", next(numbers), "growth of memory:", growth, "from", sizes[quarter])
    assert growth < scaled(1.25, 1.02)

    if scaled(False, True):
        young = start_warm()
        crowd(young)
        ratio = slowdown(server, young, itertools.islice(numbers, 700))
        print("latency against a young server:", ratio)
        assert ratio < 1.1
