"""Starting, flags, signals, and models that come and go."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_harness import (
    FOREVER,
    PATIENCE,
    encode_request,
    parse_events,
    read_response,
    user,
    wait_until,
)


def failed_start(myna, *flags):
    command = [myna, "serve", "--port", "0", *map(str, flags)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--mmproj", "a.gguf"], "--mmproj"),
        (["--ssl-key-file", "key"], "--ssl-key-file"),
        (["--model-url", "http://127.0.0.1/a.gguf"], "-mu: expected"),
        (["--log-file", f"{os.devnull}/log"], "cannot write the log"),
        (["--port", "70000"], "--port"),
        (["--api-key", ""], "--api-key"),
        (["--api-key-file", os.devnull], "holds no key"),
        (["--chat-template", "{% if"], "template"),
        (["-m", "absent.gguf"], "absent.gguf"),
    ],
)
def test_a_start_that_cannot_work_says_why(myna, models, flags, cause):
    assert cause in failed_start(myna, "-m", models / "dense", *flags)


def test_a_port_in_use_is_named(myna, models, scripted):
    message = failed_start(myna, "-m", models / "dense", "--port", scripted.port)
    assert f"port {scripted.port}" in message and "in use" in message


def test_it_stands_in_for_llama_server(start, myna, models, tmp_path):
    (tmp_path / "llama-server").symlink_to(myna)
    flags = ["--jinja", "--metrics", "-fa", "-sm", "none", "-np", 1, "--api-prefix", "/llm"]
    variables = {"MODEL": str(models / "dense"), "CTX_SIZE": "512", "N_PARALLEL": "3", "ALIAS": "d"}
    server = start(
        *flags,
        model=None,
        program=[tmp_path / "llama-server"],
        variables={f"LLAMA_ARG_{name}": value for name, value in variables.items()},
    )
    properties = server.json("/llm/props")
    assert (properties["total_slots"], properties["model_alias"]) == (1, "d")
    assert properties["default_generation_settings"]["n_ctx"] == 512
    assert server.send("/props").status == 404
    assert re.findall(r"(\S+) has no effect", server.log) == ["-fa"]


def test_llama_servers_variables_change_the_model(start):
    variables = {
        "EMBEDDINGS": "1",
        "POOLING": "cls",
        "ROPE_FREQ_BASE": "9",
        "NO_ENDPOINT_SLOTS": "1",
    }
    server = start(model="dense", variables={f"LLAMA_ARG_{k}": v for k, v in variables.items()})
    first, second = server.json("/v1/embeddings", {"input": ["a", "b"]})["data"]
    assert first["embedding"] == second["embedding"], "both begin with the same token"
    assert server.json("/api/show", {})["model_info"]["llama.rope.freq_base"] == 9
    assert server.send("/slots").status == 501


def test_flags_set_what_a_request_leaves_out(start):
    flags = ["--grammar", 'root ::= "ab"+', "-n", 5, "-l", "97+50", "--no-slots", "--no-webui"]
    server = start(*flags, "--temp", 0, "--context-shift", "-c", 64, "--sampler-seq", "tky")
    settings = server.json("/props")["default_generation_settings"]["params"]
    assert settings["samplers"] == ["temperature", "top_k", "typ_p"]
    assert server.json("/completion", {"prompt": "z"})["content"] == "ababa"
    assert server.json("/completion", {"prompt": "z", "regex": "c"})["content"] == "c"
    shifted = server.json("/completion", {"prompt": "z", "n_predict": 99})
    assert (shifted["tokens_predicted"], shifted["truncated"]) == (99, True)
    assert (server.send("/slots").status, server.send("/").status) == (501, 404)


def test_a_unix_socket_is_served_and_a_stale_one_replaced(myna, models, tmp_path):
    command = [myna, "serve", "-m", models / "dense", "--host", "myna.sock", "-t", "1"]
    for _ in range(2):
        with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=tmp_path) as process:
            try:
                assert b"unix://myna.sock" in process.stderr.readline()
                with socket.socket(socket.AF_UNIX) as connection, contextlib.chdir(tmp_path):
                    connection.connect("myna.sock")
                    connection.sendall(b"GET /api/version HTTP/1.1\r\n\r\n")
                    assert read_response(connection).status == 200
            finally:
                process.kill()


def test_presets_give_each_model_its_own_flags(start, myna, models, tmp_path):
    presets = tmp_path / "models.ini"
    presets.write_text(
        f"version = 1\n[*]\nc = 256\njinja = true\n; a note\n[dense]\nLLAMA_ARG_CTX_SIZE = 512\n"
        f"top-k = 1\n[warm]\nmodel = {models}/windowed\ntemp = 2\nload-on-startup = true\n"
    )
    server = start("--models-dir", models, "--models-preset", presets, "--top-k", 7, model=None)
    assert loaded(server) == ["warm"]
    for name, expected in {"dense": (512, 0.8), "warm": (256, 2), "windowed": (256, 0.8)}.items():
        settings = server.json(f"/props?model={name}")["default_generation_settings"]
        assert (settings["n_ctx"], settings["params"]["temperature"]) == expected
        assert settings["params"]["top_k"] == 7
    for text, cause in [("[a]\ncolour = red", "--colour"), ("[a]\nc = big", "[a]"), ("c", "VALUE")]:
        presets.write_text(text)
        assert cause in failed_start(myna, "--models-preset", presets)


def test_an_idle_model_sleeps_and_wakes(start):
    server = start("--sleep-idle-seconds", 0.05, model="dense")
    expected = server.probe()
    wait_until(lambda: server.json("/health") and not loaded(server))
    assert server.probe() == expected


@pytest.fixture
def loading(start, models, tmp_path):
    """A server whose load waits on a pipe that stands in for an architecture file."""
    (tmp_path / "architectures").mkdir()
    os.mkfifo(tmp_path / "architectures" / "slow.lua")
    return start("--architectures", tmp_path / "architectures", wait=False)


def test_it_answers_and_can_be_stopped_while_loading(loading):
    loading.wait_for_log("loading")
    assert loading.json("/health", status=503)["error"]["type"] == "unavailable_error"
    assert loading.json("/v1/messages", {}, 503)["error"]["type"] == "overloaded_error"
    assert loading.json("/v1/models")["data"][0]["status"]["value"] == "loading"
    loading.stop()


def test_sigterm_lets_requests_finish_and_refuses_new_ones(start):
    server = start("--drain-timeout", PATIENCE, "--max-unsent-bytes", 4096)
    body = FOREVER | {"stream": True, "n_probs": 300, "n_predict": 300}
    with server.connect() as idle, server.connect(encode_request("/completion", body)) as busy:
        wait_until(lambda: server.metric("tokens_predicted_total") > 0)
        server.process.terminate()
        assert idle.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            server.connect()
        assert '"tokens_predicted":300' in read_response(busy).text[-2000:]
    assert server.process.wait(PATIENCE) == 0


def test_streams_that_outlast_the_drain_end_with_an_error(start):
    server = start("--drain-timeout", 2, "-np", 1)
    body = {"messages": user("say forever"), "input": "say forever", "stream": True}
    endless = server.connect(encode_request("/completion", FOREVER))
    wait_until(lambda: server.metric("requests_processing") == 1)
    paths = ["/v1/chat/completions", "/v1/messages", "/v1/responses", "/api/chat"]
    streams = [server.connect(encode_request(path, body)) for path in paths]
    wait_until(lambda: server.metric("requests_deferred") == 4)
    server.process.terminate()
    chat, messages, responses, ollama = (read_response(stream).text for stream in streams)
    assert read_response(endless).status == 503
    assert parse_events(chat)[-1]["error"]["message"] == "the server is shutting down"
    assert "event: error\n" in messages
    assert parse_events(responses)[-1]["response"]["status"] == "failed"
    assert ollama.endswith('{"error":"the server is shutting down"}\n')
    assert server.process.wait(PATIENCE) == 0


def test_a_second_signal_exits_at_once_and_sigpipe_is_survived(start):
    server = start("--drain-timeout", 10 * PATIENCE)
    server.process.send_signal(signal.SIGPIPE)
    with server.connect(encode_request("/completion", FOREVER)):
        wait_until(lambda: server.metric("requests_processing") == 1)
        server.process.terminate()
        server.wait_for_log("stopping")
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 128 + signal.SIGTERM


def loaded(server):
    return [m["id"] for m in server.json("/v1/models")["data"] if m["status"]["value"] == "loaded"]


def answer(server, model):
    body = {"model": model, "prompt": "hi", "temperature": 0, "n_predict": 8}
    return server.json("/completion", body | {"return_tokens": True})["tokens"]


def test_the_least_recently_used_model_makes_room(start, models):
    server = start("--models-dir", models, "--models-max", 2, "-c", 256, model=None)
    assert loaded(server) == []
    for name in ["dense", "windowed", "dense:latest", "recurrent"]:
        answer(server, name)
    assert loaded(server) == ["dense", "recurrent"]
    assert 'llamacpp:tokens_predicted_total{model="dense"} 16' in server.send("/metrics").text
    server.json("/models/unload", {"model": "dense"})
    server.json("/models/load", {"model": "scripted"})
    assert loaded(server) == ["recurrent", "scripted"]
    assert "other" in server.json("/props?model=other", status=404)["error"]["message"]
    assert "model is required" in server.json("/props", status=400)["error"]["message"]


def test_models_swap_under_traffic_within_the_memory_budget(start, models, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "broken.gguf").write_bytes(b"GGUF")
    (folder / "huge-00001-of-00002.gguf").write_bytes(bytes(600_000))
    (folder / "huge-00002-of-00002.gguf").write_bytes(bytes(600_000))
    names = ["dense", "windowed", "recurrent"]
    for name in names:
        (folder / name).symlink_to(models / name)
    server = start("--models-dir", folder, "--models-memory", 1, "-c", 256, model=None)
    solo = [answer(server, name) for name in names]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda name: answer(server, name), names * 4)) == solo * 4
    assert 1 <= len(loaded(server)) <= 2
    assert "--models-memory" in server.json("/props?model=huge", status=400)["error"]["message"]
    assert "broken.gguf" in server.json("/props?model=broken", status=500)["error"]["message"]
    assert answer(server, "dense") == solo[0]
