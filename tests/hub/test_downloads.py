"""`myna pull` against a mock hub. No request leaves loopback."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from mock_hub import REPOSITORY, MockHub, blob_hash

WEIGHTS = random.Random(0).randbytes(40_000)
FOLDER = {
    "README.md": b"words",
    "config.json": b"{}",
    "model.safetensors": WEIGHTS,
    "onnx/model.onnx": b"other",
    "pytorch_model.bin": b"older",
    "tokenizer.json": b"[]",
}
GGUFS = {
    name: name.encode() * 100
    for name in [
        "m-BF16.gguf",
        "m-F16.gguf",
        "m-Q4_K_M.gguf",
        "mmproj-F16.gguf",
        "Q8_0/m Q8_0-00001-of-00002.gguf",
        "Q8_0/m Q8_0-00002-of-00002.gguf",
    ]
}


@pytest.fixture
def start_hub():
    hubs = []

    def start(*arguments):
        hubs.append(MockHub(*arguments))
        return hubs[-1]

    yield start
    for hub in hubs:
        hub.stop()


@pytest.fixture
def hub(start_hub):
    return start_hub(FOLDER)


class User:
    def __init__(self, myna, home, hub):
        self.myna, self.cache = myna, home / ".cache/huggingface/hub"
        self.environment = {"HOME": str(home), "HF_ENDPOINT": hub.url}
        self.environment |= {k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS")}

    def start(self, *arguments, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([self.myna, *arguments], env=self.environment | variables, **pipes)

    def pull(self, *arguments, **variables):
        process = self.start("pull", *(arguments or [REPOSITORY]), **variables)
        output, self.messages = process.communicate()
        assert process.returncode == 0, self.messages
        return Path(output.strip())

    def failure(self, *arguments, **variables):
        process = self.start("pull", *(arguments or [REPOSITORY]), **variables)
        output, messages = process.communicate()
        assert (process.returncode, output) == (1, "")
        return messages

    def python(self, code, **variables):
        """Runs huggingface_hub on the same cache."""
        command = [sys.executable, "-c", f"from huggingface_hub import *\n{code}"]
        environment = self.environment | {"HF_HUB_DISABLE_TELEMETRY": "1"} | variables
        return subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout


@pytest.fixture
def user(myna, tmp_path, hub):
    return User(myna, tmp_path, hub)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_folder_gets_only_what_the_model_needs_and_only_once(user, hub):
    folder = user.pull()
    assert folder == user.cache / "models--owner--model/snapshots" / hub.commit
    needed = ["config.json", "model.safetensors", "tokenizer.json"]
    assert contents(folder) == {name: FOLDER[name] for name in needed}
    assert "model.safetensors: 0.0 of 0.0 MB" in user.messages
    assert user.pull() == folder and len(hub.downloads()) == 3
    hub.requests.clear()
    assert str(folder) in user.start("info", REPOSITORY).communicate()[1]
    assert not hub.requests


def test_a_mirror_that_lists_only_the_branch_will_do(user, hub):
    hub.listed_as = "main"
    folder = user.pull()
    assert folder.name == hub.commit
    assert (folder / "model.safetensors").read_bytes() == hub.files["model.safetensors"]


def test_shards_are_those_of_the_index(user, hub):
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
    shards = {"model.safetensors.index.json": index, "1.safetensors": b"1", "2.safetensors": b"2"}
    hub.files = {"config.json": b"{}", "consolidated.safetensors": b"all"} | shards
    assert contents(user.pull()) == {"config.json": b"{}"} | shards
    del hub.files["2.safetensors"]
    assert "lacks 2.safetensors" in user.failure()


def test_an_adapter_repository_gives_its_two_files(user, hub):
    hub.files = {"adapter_config.json": b"{}", "adapter_model.safetensors": WEIGHTS}
    assert contents(user.pull()) == hub.files


def test_huggingface_hub_reads_what_myna_downloaded(user):
    folder = user.pull()
    code = f"print(hf_hub_download('{REPOSITORY}', 'model.safetensors'), scan_cache_dir().warnings)"
    assert user.python(code, HF_HUB_OFFLINE="1") == f"{folder / 'model.safetensors'} []\n"


def test_myna_reads_what_huggingface_hub_downloaded(user, hub):
    user.python(f"for n in 'config.json', 'model.safetensors': hf_hub_download('{REPOSITORY}', n)")
    assert contents(user.pull(HF_HUB_OFFLINE="1"))["model.safetensors"] == WEIGHTS
    assert "tokenizer.json" in contents(user.pull())
    assert len(hub.downloads("model.safetensors")) == 1


@pytest.mark.parametrize("variable", ["HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "LLAMA_CACHE"])
def test_variables_move_the_cache(user, tmp_path, variable):
    assert user.pull(**{variable: str(tmp_path / "other")}).is_relative_to(tmp_path / "other")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([REPOSITORY], ["m-Q4_K_M.gguf"]),
        ([f"{REPOSITORY}:f16"], ["m-F16.gguf"]),
        (["-hf", f"{REPOSITORY}:Q8_0"], list(GGUFS)[-2:]),
        (["-hf", REPOSITORY, "-hff", "m-BF16.gguf"], ["m-BF16.gguf"]),
    ],
)
def test_a_tag_selects_a_gguf(user, hub, arguments, expected):
    hub.files = GGUFS
    snapshot = user.cache / "models--owner--model/snapshots" / hub.commit
    assert user.pull(*arguments) == snapshot / expected[0]
    assert contents(snapshot) == {name: GGUFS[name] for name in expected}


def test_what_is_absent_is_named(user, hub):
    hub.files = GGUFS
    assert "tagged IQ1_S; its GGUF models: Q8_0/m" in user.failure(f"{REPOSITORY}:IQ1_S")
    assert "owner/other was not found" in user.failure("owner/other")
    hub.requests.clear()
    for name in ["absent.gguf", "models/absent.gguf", "a/b/c", "../model"]:
        assert "no such file or folder" in user.failure(name)
    assert not hub.requests


def test_offline_mode_sends_nothing(user, hub):
    hub.files = GGUFS
    assert "offline mode" in user.failure(HF_HUB_OFFLINE="1")
    assert "offline mode" in user.failure(REPOSITORY, "--offline")
    assert not hub.requests
    path = user.pull(f"{REPOSITORY}:BF16")
    hub.requests.clear()
    assert user.pull(f"{REPOSITORY}:BF16", HF_HUB_OFFLINE="true") == path
    assert "offline mode" in user.failure(f"{REPOSITORY}:F16", HF_HUB_OFFLINE="1")
    assert not hub.requests


def test_the_token_comes_from_the_flag_the_variable_or_the_file(user, hub):
    hub.token = "hf_test"
    assert "needs HF_TOKEN" in user.failure()
    messages = user.failure(HF_TOKEN="hf_wrong")
    assert "gives no access" in messages and "hf_wrong" not in messages
    assert "control character" in user.failure(HF_TOKEN="hf_test\r\nOther: 1")
    user.pull(REPOSITORY, "-hft", "hf_test", HF_TOKEN="hf_wrong")
    user.pull(HF_TOKEN="hf_test")
    assert "cached copy" not in user.messages
    (user.cache.parent / "token").write_text("hf_test\n")
    user.pull()
    assert "cached copy" not in user.messages


def test_the_token_stays_with_the_hub(user, hub, start_hub):
    hub.token, hub.storage = "hf_test", start_hub(FOLDER)
    assert contents(user.pull(HF_TOKEN="hf_test"))["model.safetensors"] == WEIGHTS
    assert [headers["Authorization"] for headers in hub.storage.downloads()] == [None]


def test_a_gated_repository_says_what_to_do(user, hub):
    hub.refusal = (403, {"X-Error-Code": "GatedRepo"})
    assert f"accept its terms at {hub.url}/{REPOSITORY}" in user.failure()


def test_proxy_variables(user, hub, start_hub):
    proxy = start_hub(FOLDER)
    user.pull(http_proxy=proxy.url)
    assert not hub.requests and proxy.requests[0][1].startswith(hub.url)
    proxy.requests.clear()
    user.pull(http_proxy=proxy.url, no_proxy="127.0.0.1")
    assert hub.requests and not proxy.requests


def test_certificate_variables(user, tmp_path, start_hub):
    pem = tmp_path / "hub.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run(["openssl", *request.split(), *options], check=True, capture_output=True)
    user.environment["HF_ENDPOINT"] = start_hub(FOLDER, pem).url + "/"
    assert "certificate" in user.failure()
    for variable in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"]:
        assert contents(user.pull(**{variable: str(pem), "HF_HOME": str(tmp_path / variable)}))


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["drop", "drop"], [None, "bytes=20000-", "bytes=30000-"]),
        (["drop", "ignore range"], [None, "bytes=20000-"]),
        (["stall"], [None, "bytes=20000-"]),
        ([429, 503], [None, None, None]),
        (["drop", "wrong"], [None, "bytes=20000-", None]),
    ],
)
def test_passing_faults_are_overcome(user, hub, faults, ranges):
    hub.faults = list(faults)
    patience = {"HF_HUB_DOWNLOAD_TIMEOUT": "2"} if "stall" in faults else {}
    assert contents(user.pull(**patience))["model.safetensors"] == WEIGHTS
    assert [headers["Range"] for headers in hub.downloads("model.safetensors")] == ranges


@pytest.mark.parametrize(
    ("faults", "message"),
    [(["wrong", "wrong"], "damaged twice"), (["longer"], "more than the"), ([403], "HTTP 403")],
)
def test_a_failed_update_keeps_the_old_copy(user, hub, faults, message):
    old = user.pull()
    hub.files["model.safetensors"], hub.faults = WEIGHTS[::-1], list(faults)
    assert message in user.failure()
    assert user.pull(HF_HUB_OFFLINE="1") == old and contents(old)["model.safetensors"] == WEIGHTS
    assert contents(user.pull())["model.safetensors"] == WEIGHTS[::-1]


def test_retries_are_bounded(user, hub):
    hub.refusal = (503, {})
    assert "HTTP 503" in user.failure()
    assert len(hub.requests) == 4


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_download_resumes(user, hub, how):
    hub.faults = ["stall"]
    process = user.start("pull", REPOSITORY)
    partial = user.cache / "models--owner--model/blobs" / f"{blob_hash(WEIGHTS)}.incomplete"
    while process.poll() is None and not (partial.exists() and partial.stat().st_size == 20_000):
        time.sleep(0.02)
    process.send_signal(how)
    process.communicate()
    assert "offline mode" in user.failure(HF_HUB_OFFLINE="1")
    assert contents(user.pull())["model.safetensors"] == WEIGHTS
    assert hub.downloads("model.safetensors")[-1]["Range"] == "bytes=20000-"
    assert not partial.exists()


def test_four_pulls_share_one_download_and_outlive_the_hub(user, hub):
    processes = [user.start("pull", REPOSITORY) for _ in range(4)]
    (output,) = {process.communicate()[0] for process in processes}
    assert [process.returncode for process in processes] == [0] * 4
    assert len(hub.downloads("model.safetensors")) == 1
    hub.refusal = (503, {})
    assert user.pull() == Path(output.strip()) and "using the cached copy" in user.messages


def test_a_listed_path_cannot_leave_the_cache(user, hub, tmp_path):
    hub.files = {"../../../../m-Q4_K_M.gguf": WEIGHTS, "m-Q8_0.gguf": WEIGHTS}
    assert user.pull().name == "m-Q8_0.gguf"
    assert not list(tmp_path.rglob("m-Q4_K_M.gguf"))
