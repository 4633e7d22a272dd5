"""A model hub on loopback, with the routes that myna and huggingface_hub use."""

import hashlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "owner/model"
LARGE = 1000
PAGE = 4


def blob_hash(content):
    if len(content) >= LARGE:
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        hub.requests.append((self.command, self.path, self.headers))
        route = unquote(url.path)
        if hub.refusal:
            self.reply(hub.refusal[0], headers=hub.refusal[1])
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.reply(401)
        elif route == f"/api/models/{REPOSITORY}/revision/main":
            self.reply(200, json.dumps({"id": REPOSITORY, "sha": hub.commit}).encode())
        elif route == f"/api/models/{REPOSITORY}/tree/{hub.listed_as or hub.commit}":
            self.list_files(int(url.query.partition("cursor=")[2] or 0))
        elif route.startswith(f"/{REPOSITORY}/resolve/") and route.split("/", 5)[5] in hub.files:
            self.send_file(hub.files[route.split("/", 5)[5]])
        else:
            self.reply(404)

    do_HEAD = do_GET

    def list_files(self, first):
        hub, entries = self.server, []
        for path, content in list(hub.files.items())[first : first + PAGE]:
            blob = {"oid": blob_hash(content), "size": len(content)}
            large = {"oid": "0" * 40, "lfs": blob} if len(content) >= LARGE else {}
            entries.append({"type": "file", "path": path} | blob | large)
        following = f"{hub.url}{urlsplit(self.path).path}?cursor={first + PAGE}"
        link = {"Link": f'<{following}>; rel="next"'} if first + PAGE < len(hub.files) else {}
        self.reply(200, json.dumps(entries).encode(), link)

    def send_file(self, content):
        hub, is_large = self.server, len(content) >= LARGE
        if hub.storage and is_large:
            return self.reply(302, headers={"Location": hub.storage.url + self.path})
        fault = hub.faults.pop(0) if hub.faults and is_large else None
        if isinstance(fault, int):
            return self.reply(fault)
        ranged = self.headers["Range"] and fault != "ignore range"
        body = content[int(self.headers["Range"][6:-1]) :] if ranged else content
        sent = {"wrong": bytes(len(body)), "longer": body + b"more"}.get(fault, body)
        headers = {"ETag": f'"{blob_hash(content)}"', "X-Repo-Commit": hub.commit}
        if fault not in ("drop", "stall"):
            return self.reply(206 if ranged else 200, sent, headers)
        self.reply(206 if ranged else 200, body[: len(body) // 2], headers, len(body))
        if fault == "stall":
            hub.stopped.wait()


class MockHub(ThreadingHTTPServer):
    """`faults` spoil the next downloads of large files, which `storage` serves if it is set."""

    def __init__(self, files, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.faults = dict(files), [], []
        self.token = self.refusal = self.storage = self.listed_as = None
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def commit(self):
        return hashlib.sha1(repr(self.files).encode()).hexdigest()

    def downloads(self, name=""):
        """The headers of each request for the file."""
        return [
            headers
            for command, path, headers in self.requests
            if command == "GET" and "/resolve/" in path and path.endswith(name)
        ]

    def handle_error(self, request, address):
        """Clients hang up on purpose."""

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()
