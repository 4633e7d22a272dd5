"""Starts a server with llama-server's flags on a free loopback port, for the scripts beside it."""

import contextlib
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

MYNA = Path(__file__).resolve().parent.parent / "build" / "myna"


def is_healthy(url: str) -> bool:
    try:
        with urllib.request.urlopen(f"{url}/health", timeout=10):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def serving(command: Sequence[object]) -> Iterator[str]:
    """Gives the address once the model is loaded."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(words, stdout=log, stderr=log) as server:
        try:
            while not is_healthy(url):
                if server.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{words[0]} failed:\n{log.read().decode(errors='replace')}")
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()
