"""Starts `myna serve` on a free loopback port, and talks to it plainly."""

import contextlib
import http.client
import json
import operator
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest


def scaled(usual, full):
    """The size of a scenario: the full one when bench/reliability.sh runs it."""
    return full if os.environ.get("MYNA_FULL_LENGTH") else usual


PATIENCE = scaled(60, 900)  # Seconds; only a failing test waits this long.
FOREVER = {"prompt": "z", "temperature": 0}  # The scripted model never ends this.
TIDE_SCHEMA = {
    "type": "object",
    "properties": {"port": {"enum": ["Oban", "Wick"]}, "days": {"enum": [1, 2, 3]}},
    "required": ["port", "days"],
    "additionalProperties": False,
}
TIDE_TOOL = {"type": "function", "function": {"name": "tide", "parameters": TIDE_SCHEMA}}
TIDE_CALLS = [{"port": "Oban", "days": 2}, {"port": "Wick", "days": 3}]


def user(text):
    return [{"role": "user", "content": text}]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail("a condition never came true")
        time.sleep(0.02)
    return result


def encode_request(path, body, **headers):
    data = json.dumps(body).encode()
    headers = {"Host": "localhost", "Content-Length": len(data)} | headers
    lines = [f"POST {path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + data


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.text = response.read().decode()
    return response


def parse_events(text):
    return [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: {")]


class Server:
    def __init__(self, command, log_path, variables=None, wait=True):
        self.log_path = log_path
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("LLAMA_", "MODEL_ENDPOINT"))
        }
        with open(log_path, "w") as log:
            self.process = subprocess.Popen(
                [*map(str, command), "--port", "0", "-t", "1"],
                stderr=log,
                env=environment | (variables or {}),
            )
        try:
            self.url, port = self.wait_for_log(r"listening on (http://\S+:(\d+)\S*)").groups()
            self.port = int(port)
            if wait:
                self.wait_for_log(": ready\n")
        except BaseException:
            self.process.kill()
            raise

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_log(self, pattern):
        wait_until(lambda: re.search(pattern, self.log) or self.process.poll() is not None)
        assert re.search(pattern, self.log), self.log
        return re.search(pattern, self.log)

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            try:
                assert self.process.wait(PATIENCE) == 0, self.log
            finally:
                self.process.kill()

    def connect(self, data=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(data)
        return connection

    def send(self, path, body=None, headers=None, method=None):
        """The response, with its body as `text`."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, data, headers or {})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def json(self, path, body=None, status=200):
        response = self.send(path, body)
        assert response.status == status, response.text
        return json.loads(response.text)

    def events(self, path, body):
        response = self.send(path, body | {"stream": True})
        assert response.status == 200, response.text
        return parse_events(response.text)

    def metric(self, name):
        """Summed over the loaded models."""
        values = re.findall(rf"^\w+:{name}(?:{{.*}})? (\S+)$", self.send("/metrics").text, re.M)
        assert values, name
        return sum(map(float, values))

    def descriptors_and_threads(self):
        return [len(os.listdir(f"/proc/{self.process.pid}/{name}")) for name in ["fd", "task"]]

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def processor_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10

    def probe(self, **fields):
        """The tokens of a fixed request, and the bits of their scores."""
        body = {"prompt": "probe", "temperature": 0, "n_predict": 6, "n_probs": 2} | fields
        return self.json("/completion", body)["completion_probabilities"]

    @contextlib.contextmanager
    def staying_healthy(self):
        """Afterwards it is idle, holds nothing more than before, and gives the same bits."""
        baseline = self.probe()
        held = self.descriptors_and_threads()
        yield self
        assert self.probe() == baseline
        self.wait_until_idle(held)

    def wait_until_idle(self, held=()):
        gauges = ["requests_processing", "requests_deferred", "state_in_use_bytes"]
        wait_until(lambda: not any(map(self.metric, gauges)))
        assert self.json("/health") == {"status": "ok"}
        wait_until(lambda: all(map(operator.le, self.descriptors_and_threads(), held)))
