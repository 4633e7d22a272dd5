"""The example that assembles myna itself with a pinned architecture."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from myna_pins.cli import main

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "myna"
ROOT = EXAMPLE.parents[3]

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no clone of myna")


@pytest.fixture
def run(tmp_path, capsys):
    subprocess.run([EXAMPLE / "prepare.sh", tmp_path / "myna"], check=True)

    def run(command):
        main([command, "--repo", str(tmp_path / "myna"), "--base", "upstream", "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def test_assembled_tree_has_the_architecture(run, tmp_path):
    report = run("sim")
    assert (report["exit_code"], report["notices"]) == (0, [])
    assert [(pin["identity"], pin["outcome"]) for pin in report["pins"]] == [("heron", "clean")]
    show = ["git", "-C", tmp_path / "myna", "show", f"{report['commit']}:architectures/heron.lua"]
    assert subprocess.check_output(show) == (EXAMPLE / "heron.lua").read_bytes()


def test_probes_pass_and_the_class_comes_from_the_pin(run, monkeypatch):
    program = Path(os.environ.get("MYNA", ROOT / "build" / "myna")).resolve()
    assert program.exists(), f"{program} is not built: run make"
    monkeypatch.setenv("MYNA", str(program))
    report = run("verify")
    checks = [check for feature in report["features"] for check in feature["checks"]]
    assert [check for check in checks if check["status"] != "passed"] == []
    assert [check["kind"] for check in checks] == ["class", "registry", "selftest"]
    # A check that also passed on the plain base would draw a notice.
    assert (report["exit_code"], report["notices"], report["stages_not_run"]) == (0, [], [])
