"""A signal or a failing disk at each call that converts a model, downloads one or saves a cache."""

import contextlib
import errno
import http.client
import os
import random
import shutil
import signal
import subprocess

import pytest
from injection import Injector
from mock_hub import REPOSITORY, MockHub
from server_harness import PATIENCE, scaled

FAULTS = {"SIGKILL": (0, signal.SIGKILL), "ENOSPC": (errno.ENOSPC, 0)}
FAULTS |= scaled(
    {}, {"SIGTERM": (0, signal.SIGTERM), "EIO": (errno.EIO, 0), "EROFS": (errno.EROFS, 0)}
)
each_fault = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
TRIES = scaled(2, 50)


@pytest.fixture(scope="module")
def writes(tmp_path_factory):
    return Injector("failing_writes.cc", tmp_path_factory.mktemp("writes"))


def run(*command, **variables):
    words = list(map(str, command))
    return subprocess.run(words, env=variables, capture_output=True, text=True, timeout=PATIENCE)


def check_ending(result, fault, place):
    code, number = fault
    if code:
        assert result.returncode == 1
        assert str(place) in result.stderr and os.strerror(code) in result.stderr
    else:
        assert result.returncode == -number


def replace_folder(folder, original):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(original, folder, symlinks=True)


@each_fault
def test_a_conversion_leaves_the_old_file_and_can_be_run_again(
    myna, models, tmp_path, writes, fault
):
    target = tmp_path / "m.gguf"
    command = [myna, "convert", models / "recurrent", "-o", target, "-t", 1]
    assert run(*command).returncode == 0
    whole = target.read_bytes()

    def convert():
        target.write_bytes(b"old")
        return run(*command, **writes.variables)

    for result in writes.each_in_turn(convert, fault, TRIES):
        check_ending(result, fault, target)
        assert target.read_bytes() == b"old"
        assert run(*command).returncode == 0
        assert (target.read_bytes(), list(tmp_path.iterdir())) == (whole, [target])


@pytest.fixture
def hub():
    hub = MockHub({"m.gguf": b"old" * 1000})
    yield hub
    hub.stop()


@each_fault
def test_a_download_leaves_the_old_copy_and_can_be_run_again(myna, hub, tmp_path, writes, fault):
    cache = tmp_path / "cache"

    def pull(folder=cache, **variables):
        variables |= {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(folder), "HOME": str(tmp_path)}
        return run(myna, "pull", REPOSITORY, **variables)

    def pulled(**variables):
        with open(pull(**variables).stdout.strip(), "rb") as file:
            return file.read()

    def update():
        replace_folder(cache, tmp_path / "old")
        return pull(**writes.variables)

    pull(tmp_path / "old")
    old, new = hub.files["m.gguf"], random.Random(0).randbytes(scaled(50_000, 800_000))
    hub.files["m.gguf"] = new
    for result in writes.each_in_turn(update, fault, TRIES):
        check_ending(result, fault, cache)
        assert pulled(HF_HUB_OFFLINE="1") == old
        assert pulled() == new and not list(cache.rglob("*.incomplete"))


@each_fault
def test_a_saved_cache_is_the_old_or_the_new_and_never_a_mixture(start, tmp_path, writes, fault):
    prompt = list(random.Random(0).randbytes(scaled(150, 600)))
    cache = tmp_path / "cache"

    def serve(folder=cache, **options):
        return start("--cache-dir", folder, "-c", 1024, model="recurrent", **options)

    def save():
        replace_folder(cache, tmp_path / "old")
        server = serve(variables=writes.variables)
        if fault[0]:
            assert server.probe(prompt=prompt) == expected
        else:
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                server.send("/completion", {"prompt": prompt, "n_predict": 6, "temperature": 0})
        server.process.terminate()
        server.process.wait(PATIENCE)
        return server

    first = serve(tmp_path / "old")
    first.probe(prompt=prompt[:70])
    expected = first.probe(prompt=prompt, cache_prompt=False)
    first.stop()
    warnings = ""
    for server in writes.each_in_turn(save, fault, TRIES):
        assert not fault[0] or server.process.returncode == 0
        warnings += server.log
        later = serve()
        assert later.probe(prompt=prompt) == expected
        assert later.metric("cached_tokens_total") >= 70 - 8, "the old state is there"
        later.stop()
    assert not fault[0] or (f"write {cache}" in warnings and os.strerror(fault[0]) in warnings)
