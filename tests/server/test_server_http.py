"""The transport: framing, limits, timeouts and who is let in."""

import json
import re

import pytest
from server_harness import encode_request, parse_events, read_response, user, wait_until

BODY = {"content": "abc"}
ANSWER = '{"tokens":[97,98,99]}'
REQUEST = encode_request("/tokenize", BODY)
CHUNKED = b"POST /tokenize HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunks_of(data, size):
    parts = [data[i : i + size] for i in range(0, len(data), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


def read_to_end(connection):
    with connection.makefile("rb") as stream:
        return stream.read().decode()


def test_one_connection_takes_a_request_in_any_framing(scripted):
    with scripted.connect() as connection:
        for request in [REQUEST, CHUNKED + chunks_of(json.dumps(BODY).encode(), 3)]:
            for size in [1, 7, len(request)]:
                for i in range(0, len(request), size):
                    connection.sendall(request[i : i + size])
                assert read_response(connection).text == ANSWER
        connection.sendall(encode_request("/completion", {"prompt": "a", "stream": True}))
        assert parse_events(read_response(connection).text)[-1]["stop"]
        connection.sendall(REQUEST)
        assert read_response(connection).text == ANSWER


def test_pipelined_requests_are_answered_in_order(scripted):
    slow = encode_request("/completion", {"prompt": "z", "n_predict": 200})
    last = encode_request("/tokenize", BODY, Connection="close")
    with scripted.connect(slow) as connection:
        connection.sendall(REQUEST + last)
        text = read_to_end(connection)
    assert re.findall('"stop_type"|97,98,99', text) == ['"stop_type"', "97,98,99", "97,98,99"]


def test_expect_continue(scripted):
    head, body = encode_request("/tokenize", BODY, Expect="100-continue").split(b"\r\n\r\n")
    with scripted.connect(head + b"\r\n\r\n") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert read_response(connection).text == ANSWER


def test_http_1_0_streams_without_chunks_and_head_has_no_body(scripted):
    request = encode_request("/completion", {"prompt": "a", "stream": True})
    with scripted.connect(request.replace(b"HTTP/1.1", b"HTTP/1.0")) as connection:
        assert read_to_end(connection).split("\r\n\r\n")[1].startswith("data: {")
    with scripted.connect(b"HEAD /health HTTP/1.0\r\n\r\n") as connection:
        assert re.fullmatch(r"HTTP/1.1 200 .*Length: 15\r\n\r\n", read_to_end(connection), re.S)


@pytest.mark.parametrize("data", [b"hello\r\n\r\n", CHUNKED + b"xyz\r\n"], ids=["line", "chunk"])
def test_what_is_not_http_gets_a_400(scripted, data):
    with scripted.connect(data) as connection:
        assert read_response(connection).status == 400


def test_sizes_are_accepted_at_the_limit_and_refused_above(start):
    server = start("--max-body-bytes", 1000, "--max-header-bytes", 500, "--max-headers", 9)

    def body_of(size):
        return json.dumps(BODY).encode().ljust(size)

    def head_of(size):
        padding = size - encode_request("/tokenize", BODY, X="").index(b"{")
        return encode_request("/tokenize", BODY, X="x" * padding)

    def headers_of(count):
        return encode_request("/tokenize", BODY, **{f"X{i}": 1 for i in range(count - 2)})

    for request, limit, status, flag in [
        (lambda size: CHUNKED + chunks_of(body_of(size), 300), 1000, 413, "--max-body-bytes"),
        (head_of, 500, 431, "--max-header-bytes"),
        (headers_of, 9, 431, "--max-headers"),
    ]:
        for size, expected in [(limit, 200), (limit + 1, status), (limit * 10, status)]:
            with server.connect(request(size)) as connection:
                response = read_response(connection)
            assert (response.status, flag in response.text) == (expected, expected != 200)
    # A client that sends all of its body before it reads must still get the refusal.
    error = server.json("/v1/messages", body_of(20_000_000), 413)["error"]
    assert error["type"] == "request_too_large" and "20000000" in error["message"]


def test_bodies_share_one_budget(start):
    server = start("--max-total-body-bytes", 1000)
    body = {"content": "a" * 600}
    with server.connect(encode_request("/tokenize", body)[:-1]):
        wait_until(lambda: server.send("/tokenize", body).headers["Retry-After"])
    wait_until(lambda: server.send("/tokenize", body).status == 200)


def test_silent_and_stalled_clients_are_dropped(start):
    server = start("--read-timeout", 0.3, "--idle-timeout", 0.3)
    for connection in [server.connect(data) for data in [b"", REQUEST[:20], REQUEST[:-3]]]:
        with connection:
            assert connection.recv(100) == b""


def test_connections_are_limited(start):
    server = start("--max-connections", 2)
    with server.connect(), server.connect():
        assert "--max-connections" in server.json("/health", status=503)["error"]["message"]
    wait_until(lambda: server.send("/health").status == 200)


def test_it_recovers_from_running_out_of_descriptors(start, myna):
    server = start(program=["sh", "-c", 'ulimit -n 64 && exec "$0" serve "$@"', myna])
    for connection in [server.connect(REQUEST) for _ in range(200)]:
        with connection:
            assert read_response(connection).text == ANSWER


def test_api_keys(start, tmp_path):
    (tmp_path / "keys").write_text("# the team\nthird \r\n")
    server = start("--api-key", "first,second", "--api-key-file", tmp_path / "keys")
    for headers, status in [
        ({"Authorization": "Bearer first"}, 200),
        ({"X-Api-Key": "second"}, 200),
        ({"Authorization": "bearer third"}, 200),
        ({}, 401),
        ({"Authorization": "Bearer firs"}, 401),
        ({"X-Api-Key": "firstfirst"}, 401),
        ({"X-Api-Key": "# the team"}, 401),
    ]:
        assert server.send("/tokenize", BODY, headers).status == status, headers
    assert [server.send(p).status for p in ["/health", "/v1/models", "/"]] == [200] * 3
    assert [server.send(p).status for p in ["/metrics", "/props", "/slots"]] == [401] * 3


def test_host_and_origin_headers_are_checked(start):
    server = start("--allow-hosts", "box.test", "--cors-origins", "https://app.test")
    for name, value, status in [
        ("Host", "localhost:1", 200),
        ("Host", "[::1]:1", 200),
        ("Host", "Box.test", 200),
        ("Host", "host.docker.internal:1", 200),
        ("Host", "other.test", 403),
        ("Host", "127.0.0.1.other.test", 403),
        ("Origin", "http://localhost:3000", 200),
        ("Origin", "https://app.test", 200),
        ("Origin", "https://app.test.other.test", 403),
        ("Origin", "vscode-webview://a", 200),
        ("Origin", "null", 403),
    ]:
        response = server.send("/v1/chat/completions", {"messages": user("hi")}, {name: value})
        allowed = value if (name, status) == ("Origin", 200) else None
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (
            status,
            allowed,
        )
    asking = {"Origin": "https://app.test", "Access-Control-Request-Headers": "authorization"}
    preflight = server.send("/tokenize", headers=asking, method="OPTIONS")
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
