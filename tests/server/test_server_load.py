"""Many clients at once, and clients that leave or lag: one's trouble does not reach another."""

import os
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_harness import FOREVER, encode_request, read_response, user, wait_until


def sample(server, prompt, seed=0, **options):
    """The tokens and the bits of their scores."""
    body = {"prompt": prompt, "seed": seed, "temperature": 1, "n_predict": 12, "n_probs": 1}
    reply = server.json("/completion", body | {"ignore_eos": True} | options)
    return [(entry["id"], entry["logprob"]) for entry in reply["completion_probabilities"]]


def random_tokens(seed, count):
    return list(random.Random(seed).randbytes(count))


def open_endless(server, stream=True):
    return server.connect(encode_request("/completion", FOREVER | {"stream": stream}))


def test_requests_in_a_crowd_equal_their_solo_runs(each_kind):
    shared = random_tokens(0, 70)
    prompts = [shared[: 10 * (i % 8)] + random_tokens(i, 1 + 7 * i) for i in range(24)]
    solo = [sample(each_kind, p, i, cache_prompt=False) for i, p in enumerate(prompts)]
    with ThreadPoolExecutor(24) as pool:
        for _ in ["cold", "cached"]:
            assert list(pool.map(lambda i: sample(each_kind, prompts[i], i), range(24))) == solo
    each_kind.wait_until_idle()


def test_interleaved_conversations_reuse_their_prefixes(each_kind):
    conversations = [[], []]
    seen = [0, 0]
    for turn in range(12):
        messages = conversations[turn % 2]
        messages += user(f"question {turn} " * 8)
        body = {"messages": messages, "max_tokens": 6, "logprobs": True}
        reply = each_kind.json("/v1/chat/completions", body)
        cold = each_kind.json("/v1/chat/completions", body | {"cache_prompt": False})
        assert reply["choices"] == cold["choices"]
        assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] >= seen[turn % 2] - 64
        seen[turn % 2] = reply["usage"]["prompt_tokens"]
        messages.append({"role": "assistant", "content": f"answer {turn}"})


@pytest.mark.parametrize("model", ["dense", "recurrent"])
def test_requests_that_overfill_the_state_together_all_finish(start, model):
    server = start("-c", 256, model=model)
    prompts = [random_tokens(i, 60) for i in range(8)]
    solo = [sample(server, prompt, n_predict=100, cache_prompt=False) for prompt in prompts]
    with ThreadPoolExecutor(9) as pool:
        too_long = pool.submit(server.send, "/completion", {"prompt": [1] * 300})
        assert list(pool.map(lambda p: sample(server, p, n_predict=100), prompts)) == solo
    assert too_long.result().status == 400
    server.wait_until_idle()


def test_leaving_stops_the_work_and_frees_everything(start):
    server = start()

    def resources():
        return [len(os.listdir(f"/proc/{server.process.pid}/{name}")) for name in ["fd", "task"]]

    baseline = resources()
    for i in range(40):
        with open_endless(server) as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
            if i % 2:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with open_endless(server, stream=False):
        wait_until(lambda: server.metric("requests_finished_total") == 40)
        wait_until(lambda: server.metric("requests_processing") == 1)
    server.wait_until_idle()
    assert "event=reply" not in server.log
    wait_until(lambda: all(now <= then for now, then in zip(resources(), baseline, strict=True)))


def test_the_queue_is_bounded_and_queued_work_that_is_left_never_starts(start):
    server = start("-np", 1, "--max-queue", 2)
    with open_endless(server, stream=False):
        wait_until(lambda: server.metric("prompt_tokens_total") == 2)
        staying = server.connect(encode_request("/completion", {"prompt": [1, 2, 3]}))
        with server.connect(encode_request("/completion", {"prompt": [4] * 100})):
            wait_until(lambda: server.metric("requests_deferred") == 2)
            refused = server.send("/completion", {"prompt": "a"})
            assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            assert server.send("/slots?fail_on_no_slot=1").status == 503
        wait_until(lambda: server.metric("requests_deferred") == 1)
    with staying:
        assert read_response(staying).status == 200
    server.wait_until_idle()
    assert server.metric("prompt_tokens_total") == 2 + 3


def test_a_reader_that_lags_gives_up_its_place_and_loses_nothing(start):
    server = start("-np", 1, "--max-unsent-bytes", 4096)
    body = FOREVER | {"stream": True, "n_probs": 300, "n_predict": 1000}
    with server.connect(encode_request("/completion", body)) as lagging:
        wait_until(lambda: server.metric("tokens_predicted_total") > 0)
        assert server.json("/completion", {"prompt": "<cue:count>", "temperature": 0})["content"]
        assert server.metric("requests_finished_total") == 1
        assert read_response(lagging).text.count('"content":"zz"') == 1000


def test_a_reader_that_never_reads_is_dropped(start):
    server = start("--max-unsent-bytes", 4096, "--timeout", 0.3)
    with server.connect(encode_request("/completion", FOREVER | {"stream": True, "n_probs": 300})):
        wait_until(lambda: server.metric("requests_finished_total") == 1)
        assert server.metric("tokens_predicted_total") < 5000


@pytest.mark.parametrize(
    "path, keep_alive, skipped",
    [
        ("/v1/chat/completions", b"\r\n:\n\n", 0),
        ("/v1/messages", b"event: ping", 0),
        ("/v1/responses", b"event: response.in_progress", 1),
        ("/api/chat", b'"done":false}\n', 0),
    ],
)
def test_a_queued_stream_gets_keep_alives(start, path, keep_alive, skipped):
    server = start("-np", 1, "--sse-ping-interval", 0.02)
    body = {"messages": user("hi"), "input": "hi", "stream": True}
    with open_endless(server, stream=False):
        wait_until(lambda: server.metric("requests_processing") == 1)
        with server.connect(encode_request(path, body)) as waiting:
            received = b""
            while received.count(keep_alive) < 2 + skipped:
                received += waiting.recv(4096) or pytest.fail("the stream ended")
            assert server.metric("requests_deferred") == 1


def test_health_notices_a_step_that_takes_too_long(start):
    server = start("--stall-timeout", 1e-6)
    with open_endless(server, stream=False):
        wait_until(lambda: "has stalled" in server.send("/health").text)
    server.wait_until_idle()
