"""Real temporary repositories, a stand-in for GitHub on loopback, and the command, in-process."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import tomlkit
from myna_pins.cli import main


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode("utf-8", "surrogateescape")


class Repo:
    def __init__(self, path, capsys, *init_options):
        self.path, self.capsys, self.clock = path, capsys, 1_700_000_000
        path.mkdir(parents=True)
        self.git("init", "-q", "--template=", "-b", "main", *init_options)

    def git(self, *arguments, stdin=b""):
        command = ["git", "-C", self.path, *arguments]
        return subprocess.check_output(command, input=stdin).decode(errors="replace").strip()

    def commit(self, parents, files, message="Change", date=None):
        """`files` maps a path to its content, to (mode, content), or to None to delete it."""
        self.clock += 60
        parents = [parents] if isinstance(parents, str) else parents or []
        script = b"reset refs/tests/last\ncommit refs/tests/last\nmark :1\n"
        script += b"committer T <t@example.com> %d +0000\n" % (date or self.clock)
        script += b"data %d\n%s\n" % (len(as_bytes(message)), as_bytes(message))
        for index, parent in enumerate(parents):
            script += as_bytes(f"{'merge' if index else 'from'} {parent}\n")
        for path, entry in files.items():
            name = b'"' + b"".join(b"\\%03o" % byte for byte in as_bytes(path)) + b'"'
            mode, content = entry if isinstance(entry, tuple) else ("100644", entry)
            if content is None:
                script += b"D %s\n" % name
            elif mode == "160000":
                script += b"M 160000 %s %s\n" % (content.encode(), name)
            else:
                data = as_bytes(content)
                script += b"M %s inline %s\ndata %d\n%s\n" % (mode.encode(), name, len(data), data)
        return self.git("fast-import", "--quiet", "--force", stdin=script + b"\nget-mark :1\n")

    def show(self, revision, path):
        return subprocess.check_output(["git", "-C", self.path, "show", f"{revision}:{path}"])

    def write(self, name, content):
        if isinstance(content, dict):
            is_toml = name.endswith(".toml")
            content = tomlkit.dumps(content) if is_toml else json.dumps(content, indent=2) + "\n"
        (self.path / name).write_bytes(as_bytes(content))
        return self.path / name

    def text(self, command, *arguments):
        status = main([command, "--repo", str(self.path), *map(str, arguments)])
        return status, self.capsys.readouterr().out

    def run(self, command, *arguments):
        status, output = self.text(command, "--json", *arguments)
        report = json.loads(output)
        assert report["exit_code"] == status
        assert "internal error" not in (report["error"] or "")
        return report | {"outcomes": [pin["outcome"] for pin in report["pins"]]}

    def sim(self, base, *pins, options=(), command="sim"):
        return self.run(command, "--base", base, *(f"--pin={pin}" for pin in pins), *options)

    @staticmethod
    def url(number, commit, repository="acme/widget"):
        return f"https://127.0.0.1/{repository}/pull/{number}/commits/{commit}"


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """No identity, no personal settings, no tokens, and no remote that is not a folder."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GH_", "GITHUB_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def new_repo(tmp_path, capsys):
    return lambda name, *options: Repo(tmp_path / name, capsys, *options)


@pytest.fixture
def repo(new_repo):
    return new_repo("dépôt with spaces")


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.tokens.append(self.headers["Authorization"])
        answer = self.server.answers.get(url.path, 404)
        if isinstance(answer, list):
            query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
            answer = answer[(query["page"] - 1) * query["per_page"] :][: query["per_page"]]
        self.send_response(answer if isinstance(answer, int) else 200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Api)
        self.answers, self.tokens = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def pull(self, number, commits, state="open", home="acme/widget"):
        path = f"/repos/acme/widget/pulls/{number}"
        self.answers[f"{path}/commits"] = [{"sha": commit} for commit in commits[:250]]
        self.answers[path] = {
            "state": "open" if state == "open" else "closed",
            "merged": state == "merged",
            "commits": len(commits),
            "head": {"sha": commits[-1], "ref": "topic", "repo": home and {"full_name": home}},
        }


@pytest.fixture
def github():
    with GitHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
