"""Many clients at once, and clients that leave or lag: one's trouble does not reach another."""

import collections
import contextlib
import os
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from server_harness import (
    FOREVER,
    TIDE_TOOL,
    encode_request,
    read_response,
    scaled,
    user,
    wait_until,
)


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


def test_identical_greedy_requests_at_once_equal_the_solo_run(each_kind):
    prompt = random_tokens(99, 150)
    solo = each_kind.probe(prompt=prompt, cache_prompt=False)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: each_kind.probe(prompt=prompt), range(8))) == [solo] * 8


@pytest.mark.parametrize("model", ["dense", "windowed", "recurrent"])
def test_interleaved_tool_conversations_reuse_their_prefixes(start, model):
    """The reasoning of earlier turns is dropped, so each prompt forks from the last. The two
    conversations part in the middle of their first message."""
    server = start("-c", 16384, "--temp", 0, model=model)
    conversations = [user("alike " * 40 + name + " later" * 20) for name in ["first", "second"]]
    seen = []
    for turn in range(2 * scaled(6, 30)):
        messages = conversations[turn % 2]
        body = {"messages": messages, "tools": [TIDE_TOOL], "max_tokens": 6, "logprobs": True}
        text = server.json("/apply-template", body)["prompt"]
        prompt = server.json("/tokenize", {"content": text})["tokens"]
        longest = max((len(os.path.commonprefix([prompt, other])) for other in seen), default=0)
        seen.append(prompt)
        reply = server.json("/v1/chat/completions", body)
        cold = server.json("/v1/chat/completions", body | {"cache_prompt": False})
        assert reply["choices"][0]["logprobs"] == cold["choices"][0]["logprobs"]
        assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] >= longest - 64
        for message in messages:
            message.pop("reasoning_content", None)
        call = {"id": "c", "function": {"name": "tide", "arguments": {"days": turn}}}
        messages.append({"role": "assistant", "reasoning_content": "hm" * 20, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "c", "content": f"{turn} m"})


@pytest.mark.parametrize("model", ["dense", "windowed", "recurrent"])
def test_branching_conversations_in_a_small_cache_equal_cold_runs(start, model):
    server = start("-c", 1024, "-cram", 1, "--ctx-checkpoints", 4, model=model)
    choose = random.Random(1)
    histories = [[]]
    for i in range(scaled(16, 200)):
        earlier = choose.choice(histories)
        prompt = earlier[: choose.randrange(len(earlier) // 2, 400)] + random_tokens(i, 50)
        reply = sample(server, prompt, i)
        assert reply == sample(server, prompt, i, cache_prompt=False)
        histories.append(prompt + [token for token, _ in reply])
    assert server.metric("cached_tokens_total") > 0


def test_a_cache_folder_survives_a_restart_and_a_slot_can_be_erased(start, tmp_path):
    body = {"prompt": random_tokens(1, 600), "temperature": 0, "n_predict": 4, "n_probs": 1}
    replies = []
    for _ in range(2):
        server = start("--cache-dir", tmp_path / "cache", model="recurrent")
        replies.append(server.json("/completion", body))
        if len(replies) == 1:
            server.stop()
    server.json("/slots/0?action=erase", b"")
    replies.append(server.json("/completion", body))
    assert [reply["timings"]["cache_n"] > 500 for reply in replies] == [False, True, False]
    assert len({str(reply["completion_probabilities"]) for reply in replies}) == 1


def test_a_slot_can_be_saved_and_is_really_reused_after_a_restart(start, tmp_path):
    body = {"prompt": random_tokens(1, 300), "temperature": 0, "n_predict": 4, "n_probs": 1}
    flags = ["--slot-save-path", tmp_path / "slots"]
    server = start(*flags, model="recurrent")
    cold = server.json("/completion", body | {"id_slot": 2})
    server.json("/completion", {"prompt": "another", "n_predict": 1})
    saved = server.json(f"/slots/{cold['id_slot']}?action=save", {"filename": "chat.bin"})
    assert saved["n_saved"] == cold["tokens_cached"] and saved["n_written"] > 0
    assert server.json("/slots/2?action=erase", b"")["n_erased"] >= 300
    for name in ["../chat.bin", "..", ""]:
        assert "filename" in server.send("/slots/0?action=save", {"filename": name}).text

    server = start(*flags, model="recurrent")
    server.json("/slots/0?action=restore", {"filename": "absent"}, 400)
    restored = server.json("/slots/0?action=restore", {"filename": "chat.bin"})
    warm = server.json("/completion", body)
    assert restored["n_restored"] == saved["n_saved"] and server.metric("prompt_tokens_total") <= 8
    assert warm["completion_probabilities"] == cold["completion_probabilities"]
    assert os.listdir(tmp_path / "slots") == ["chat.bin"]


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
    count = scaled(40, 1000)
    with start().staying_healthy() as server:
        for i in range(count):
            with open_endless(server) as connection:
                assert connection.recv(100).startswith(b"HTTP/1.1 200")
                if i % 2:
                    reset = struct.pack("ii", 1, 0)
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
        with open_endless(server, stream=False):
            wait_until(lambda: server.metric("requests_finished_total") == 1 + count)
            wait_until(lambda: server.metric("requests_processing") == 1)
        wait_until(lambda: server.log.count("event=cancelled") == count + 1)


def test_a_long_prompt_lets_chats_pass_and_stops_when_it_is_left(start):
    prompt = random_tokens(0, 60_000)
    body = {"prompt": prompt, "stream": True, "return_progress": True}
    with start("-ub", 64, model="dense").staying_healthy() as server:
        with server.connect(encode_request("/completion", body)):
            wait_until(lambda: server.metric("prompt_tokens_total") > 200)
            assert len(sample(server, [1, 2, 3])) == 12
        server.wait_until_idle()
        assert server.metric("prompt_tokens_total") < len(prompt)
        resumed = server.json("/completion", {"prompt": prompt[:150], "n_predict": 0})
        assert resumed["timings"]["cache_n"] > 100
        assert sample(server, prompt[:150]) == sample(server, prompt[:150], cache_prompt=False)


def test_a_burst_beyond_the_queue_is_refused_and_the_rest_finish(start):
    room = scaled(16, 4096)
    with start("-np", 1, "--max-queue", room).staying_healthy() as server:
        with open_endless(server, stream=False):
            wait_until(lambda: server.metric("requests_processing") == 1)
            request = encode_request("/completion", {"prompt": "a", "n_predict": 1})
            burst = [server.connect(request) for _ in range(2 * room - 8)]
            wait_until(lambda: server.log.count("status=503") == room - 8)
        statuses = collections.Counter(read_response(client).status for client in burst)
        assert statuses == {200: room, 503: room - 8}
        for client in burst:
            client.close()


def test_one_request_may_ask_for_more_replies_than_the_queue_holds(start):
    replies = start("-np", 1, "--max-queue", 1).json("/completion", {"prompt": "a", "n": 9})
    assert [reply["index"] for reply in replies] == list(range(9))


def test_idle_connections_hold_no_thread_and_delay_nobody(start):
    with start().staying_healthy() as server, contextlib.ExitStack() as connections:
        threads = server.descriptors_and_threads()[1]
        for i in range(scaled(200, 1000)):
            connections.enter_context(server.connect(b"POST /tok" * (i % 2)))
        assert server.probe()
        wait_until(lambda: server.descriptors_and_threads()[1] <= threads)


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
    body = FOREVER | {"stream": True, "n_probs": 300, "n_predict": 500}
    with server.connect(encode_request("/completion", body)) as lagging:
        wait_until(lambda: server.metric("tokens_predicted_total") > 0)
        assert server.json("/completion", {"prompt": "<cue:count>", "temperature": 0})["content"]
        assert server.metric("requests_finished_total") == 1
        assert read_response(lagging).text.count('"content":"zz"') == 500


def test_slow_and_stalled_readers_take_no_place_and_no_step_from_others(start):
    count = scaled(2, 8)
    body = FOREVER | {"stream": True, "n_probs": 300}
    server = start("-np", count, "--max-unsent-bytes", 4096)
    with server.staying_healthy(), contextlib.ExitStack() as stack:
        request = encode_request("/completion", body)
        lagging = [stack.enter_context(server.connect(request)) for _ in range(2 * count)]

        def others_run_alone():
            before = server.metric("tokens_predicted_total")
            assert all(connection.recv(10) for connection in lagging[:count])
            with ThreadPoolExecutor(count) as pool:
                replies = list(pool.map(lambda seed: sample(server, [1], seed), range(count)))
            return server.metric("tokens_predicted_total") == before + sum(map(len, replies))

        wait_until(others_run_alone)
        assert server.metric("requests_deferred") == 2 * count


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
