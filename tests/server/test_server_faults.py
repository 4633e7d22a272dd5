"""Faults under a running server: bad numbers, no memory, changed files, and an unread log."""

import contextlib
import functools
import http.client
import json
import os
import re
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from injection import Injector
from server_harness import (
    FOREVER,
    PATIENCE,
    TIDE_TOOL,
    encode_request,
    parse_events,
    read_response,
    scaled,
    user,
    wait_until,
)
from server_models import IDS, PIECES, scripted_weights, write_model

CHAT = "/v1/chat/completions"


def test_logits_that_are_not_finite_end_only_their_streams(start, tmp_path):
    weights = scripted_weights()
    weights["model.embed_tokens.weight"][IDS[PIECES["count"][2]]] = np.nan
    write_model(tmp_path / "broken", weights, num_hidden_layers=1)
    body = {"messages": user("say count"), "input": "say count", "stream": True}
    with start("--temp", 0, model=tmp_path / "broken").staying_healthy() as server:
        with server.connect(encode_request("/completion", FOREVER)):
            wait_until(lambda: server.metric("requests_processing") == 1)
            paths = [CHAT, "/v1/messages", "/v1/responses", "/api/chat"]
            chat, messages, responses, ollama = (server.send(path, body).text for path in paths)
            assert server.metric("requests_processing") == 1
        assert '"one"' in chat and "finite" in parse_events(chat)[-1]["error"]["message"]
        assert parse_events(messages)[-1]["error"]["type"] == "api_error"
        assert parse_events(responses)[-1]["type"] == "response.failed"
        assert "finite" in json.loads(ollama.splitlines()[-1])["error"]
        server.json(CHAT, body | {"stream": False}, 500)
        cut = server.json(CHAT, {"messages": user("say count"), "max_tokens": 3})
        assert cut["choices"][0]["message"]["content"].startswith("one t")


@pytest.fixture(scope="module")
def allocations(tmp_path_factory):
    return Injector("failing_new.cc", tmp_path_factory.mktemp("allocations"))


def unless_dropped(act):
    """The one failure may come before there is a request to answer."""
    with contextlib.suppress(ConnectionError, http.client.HTTPException):
        return act()


def test_a_large_allocation_that_fails_fails_only_its_request(start, allocations):
    system = {"role": "system", "content": "s" * 5000}
    body = {"messages": [system, *user("say count")], "temperature": 0}
    with start(variables=allocations.variables).staying_healthy() as server:
        server.json(CHAT, body)
        ask = functools.partial(unless_dropped, lambda: server.send(CHAT, body))
        responses = list(filter(None, allocations.each_in_turn(ask, (4096, False), 100)))
    for response in responses:
        assert ("one two three four" if response.status == 200 else "memory") in response.text
    assert any(response.status == 503 for response in responses)


def reload(server):
    server.send("/models/unload", {})
    return server.send("/models/load", {})


def test_a_large_allocation_that_fails_fails_only_its_load(start, allocations):
    with start(
        "-c", 256, model="dense", variables=allocations.variables
    ).staying_healthy() as server:
        load = functools.partial(unless_dropped, lambda: reload(server))
        responses = list(
            filter(None, allocations.each_in_turn(load, (4096, False), scaled(8, 500)))
        )
        assert all(r.status == 200 or re.search("memory|bad_alloc", r.text) for r in responses)
        assert any(response.status != 200 for response in responses)


def test_an_allocation_of_any_size_that_fails_is_met_from_the_reserve(start, allocations):
    body = {"messages": user("say calls"), "tools": [TIDE_TOOL], "temperature": 0}
    with start("-c", 1024, variables=allocations.variables).staying_healthy() as server:
        for act, tries in [
            (lambda: server.send(CHAT, body), scaled(20, 1000)),
            (lambda: reload(server), scaled(4, 100)),
        ]:
            assert {r.status for r in allocations.each_in_turn(act, (0, True), tries)} == {200}


def test_requests_beyond_a_real_limit_on_memory_are_refused(start):
    body = {"messages": user("hi") * 60_000}
    with start("-c", 256).staying_healthy() as server:
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        used = int(re.search(r"VmData:\s*(\d+)", status)[1]) << 10
        before = resource.prlimit(server.process.pid, resource.RLIMIT_DATA)
        refusals = 0
        for room in scaled([4], range(0, 24, 2)):
            limits = (used + (room << 20), before[1])
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, limits)
            response = unless_dropped(lambda: server.send(CHAT, body))
            refusals += response is not None and response.status == 503
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, before)
            server.json("/health")
        assert refusals > 0


@pytest.fixture
def own_copy(start, models, tmp_path):
    shutil.copytree(models / "dense", tmp_path / "model")
    return start(model=tmp_path / "model"), tmp_path / "model" / "model.safetensors"


def test_a_model_that_is_replaced_or_deleted_is_served_until_it_is_reloaded(own_copy, models):
    server, weights = own_copy
    old = server.probe()
    weights.unlink()
    assert server.probe() == old
    shutil.copy(models / "windowed" / weights.name, weights.with_name("new"))
    weights.with_name("new").rename(weights)
    assert server.probe() == old
    server.json("/models/unload", {})
    assert server.probe() == server.probe(cache_prompt=False) != old


@pytest.mark.parametrize("change", [lambda file: file.truncate(100), lambda file: file.write(b"x")])
def test_a_model_that_is_changed_in_place_takes_no_more_requests(own_copy, change):
    server, weights = own_copy
    with open(weights, "r+b") as file:
        file.seek(5000)
        change(file)
    assert str(weights) in server.json("/completion", {"prompt": "a"}, 500)["error"]["message"]
    assert str(weights) in server.json("/health", status=503)["error"]["message"]


def test_a_model_that_is_cut_under_a_request_is_named(own_copy):
    server, weights = own_copy
    body = {"prompt": "a", "n_predict": 3000, "ignore_eos": True, "stream": True, "n_probs": 300}
    with server.connect(encode_request("/completion", body)) as connection:
        wait_until(lambda: server.metric("tokens_predicted_total") > 0)
        os.truncate(weights, 0)
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            read_response(connection)
    server.wait_for_log(re.escape(str(weights)) + " was (cut short|changed)")
    if "cut short" in server.log:
        assert server.process.wait(PATIENCE) == 1


def test_loads_and_unloads_under_traffic_fail_nothing_and_give_memory_back(start):
    with start("-c", 256, model="dense").staying_healthy() as server, ThreadPoolExecutor(3) as pool:
        expected = server.probe()
        sizes = []
        for _ in range(scaled(40, 200)):
            probes = [pool.submit(server.probe) for _ in range(3)]
            server.json("/models/unload", {})
            assert [probe.result() for probe in probes] == [expected] * 3
            server.json("/models/unload", {})
            sizes.append(server.resident_bytes())
        assert min(sizes[-3:]) < max(sizes[: len(sizes) // 2]) + 2**21
        server.json("/models/load", {})


def test_a_log_that_nobody_reads_does_not_stop_the_server(myna, models, tmp_path):
    command = [myna, "serve", "-m", models / "scripted", "--port", "0", "-t", "1"]
    command += ["--log-file", tmp_path / "log"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r":(\d+)$", process.stderr.readline())[1]
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            wait_until(lambda: "ready" in (tmp_path / "log").read_text())
            for count in range(400):
                if count == 390:
                    process.stderr.close()
                connection.request("GET", "/" + "x" * 200)
                assert b"no route" in connection.getresponse().read()
        finally:
            process.terminate()
    assert process.returncode == 0
    assert (tmp_path / "log").read_text().count("status=404") == 400


def test_slow_templates_and_schemas_fail_alone_while_streams_go_on(start):
    loop = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    template = "{% if messages[0].content == 'loop' %}" + loop + "{% endif %}x"
    flags = ["--chat-template", template, "--template-timeout", 0.2, "--grammar-timeout", 0.001]
    huge = {"properties": {f"p{i}": {"enum": [f"{i}.{j}" for j in range(9)]} for i in range(5000)}}
    with (
        start(*flags).staying_healthy() as server,
        server.connect(encode_request("/completion", FOREVER)),
    ):
        for fields in [
            {"messages": user("loop")},
            {"json_schema": huge},
            {"json_schema": {"not": {}}},
        ]:
            before = server.metric("tokens_predicted_total")
            server.json(CHAT, {"messages": user("hi")} | fields, 400)
            wait_until(lambda before=before: server.metric("tokens_predicted_total") > before)
