"""Cases from the public history of unslothai/llama.cpp.

MYNA_PINS_HISTORY names a clone that has its branches, refs/pull/* and refs/pins/*.
"""

import os
import subprocess
from pathlib import Path

import pytest

CLONE = os.environ.get("MYNA_PINS_HISTORY")
EXAMPLE = Path(__file__).parent.parent / "examples" / "llama.cpp" / "pins.toml"
FIRST_PIN = "c3fb97241295"

pytestmark = pytest.mark.skipif(not CLONE, reason="MYNA_PINS_HISTORY is not set")


@pytest.fixture
def fork(new_repo):
    """Borrows the clone's objects, so that the clone is only read."""
    repo = new_repo("fork", "--bare")
    command = ["git", "-C", CLONE, "rev-parse", "--path-format=absolute", "--git-path", "objects"]
    repo.write("objects/info/alternates", subprocess.check_output(command))
    return repo


def sim(fork, *commits):
    return fork.sim(*commits, options=["--offline", "--config", EXAMPLE])


def test_set_id(fork):
    fork.write("pr-set.json", fork.show("d32676d77426", "scripts/unsloth/pr-set.json"))
    assert fork.run("lint", "--offline")["set_id"] == "4b653db"


def test_additive(fork):
    report = sim(fork, "c8e03ce8122b", FIRST_PIN, "3fd7901cb402", "06d2326acbf5")
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean", "clean", "additive"])
    files = ["src/llama-arch.cpp", "src/llama-model.cpp", "tools/mtmd/CMakeLists.txt"]
    assert report["pins"][2]["files"] == files
    assert [resolution["path"] for resolution in report["pins"][2]["resolutions"]] == files
    assert report["tree"] == "853c008cebb53b35c42aae5eee6c600e160838a8"


def test_conflict_that_depends_on_order(fork):
    start = ("e9fa0781f1c2", FIRST_PIN, "79ca732e11e9")
    report = sim(fork, *start, "cf67f0d24511", "23fac110127b")
    assert report["outcomes"] == ["clean", "clean", "conflict", "clean"]
    conflict, last = report["pins"][2:]
    assert conflict["files"] == ["tests/test-llama-archs.cpp"]
    assert "rule 1" in conflict["reasons"][0]
    assert conflict["resolvable"] == ["src/llama-arch.cpp", "src/llama-model.cpp"]
    assert last["provisional"]

    report = sim(fork, *start, "23fac110127b", "cf67f0d24511")
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean"] * 3 + ["contained"])
    assert report["tree"] == "dd959de1d0b3c1c4025a20ef94e4c50ac030ca47"


def test_silent_damage(fork):
    report = sim(fork, "7347430f4466", FIRST_PIN, "ce16fff2ad1d")
    assert report["outcomes"] == ["clean", "silent_damage"]
    assert (report["pins"][1]["files"], report["pins"][1]["losses"]) == (["src/llama-vocab.h"], [])
    assert [finding["message"] for finding in report["findings"]] == [
        "LLAMA_VOCAB_PRE_TYPE_INKLING and LLAMA_VOCAB_PRE_TYPE_LAGUNA both equal 56"
    ]


def test_squashed_upstream(fork):
    pins = ("04d6828b2b55", "edfd4c1a3b7a", "c86ed269986f", "3db8cb5b2e9b")
    report = sim(fork, "34af94cd9ab2", *pins)
    assert report["outcomes"] == ["upstream", "clean", "clean", "clean"]
    squashed = report["pins"][0]
    assert squashed["evidence"] == "estimated"
    assert squashed["lines"] == {
        "tracked": 1316,
        "tracked_in_base": 1254,
        "novel": 1224,
        "novel_in_base": 1162,
    }
    assert report["tree"] == "c5fc27402252e5ef34cef0457292a9799ba36f73"
