"""The build, the feature matrix and the comparison with the base, on a project of shell scripts."""

import pytest

PROJECT = {
    "build.sh": "cp -R models built\n",
    "models/wren": "",
    "probe.sh": 'n=$(ls built | grep -cx -e "$1"); printf "\\033[32m$n/$n\\033[0m ok\\nEnd\\n"\n',
    "test.sh": "for model in $(ls built); do echo PASS $model; done\n",
}
PROBE = {"run": ["sh", "probe.sh", "{model}"], "evidence": r"(?P<passed>\d+)/(?P<total>\d+) ok"}
SUITE = {"run": ["sh", "test.sh"], "passed": r"^PASS (?P<case>\S+)"}
HERON = {"kind": "model", "model": "heron"}


@pytest.fixture
def verify(repo):
    base = repo.commit(None, PROJECT)

    def run(*options, change=(), checks=(HERON,), probe=(), suite=SUITE, text=False):
        pin = repo.commit(base, {"models/heron": "", **dict(change)})
        quiet = repo.commit(base, {"notes": "faster\n"})
        settings = {
            "pins": [{"name": "heron", "commit": pin}, {"name": "quiet", "commit": quiet}],
            "build": {"commands": [["sh", "build.sh"]]},
            "probes": {"model": PROBE | dict(probe)},
            "suites": {"unit": suite},
        }
        repo.write("pins.toml", settings)
        features = {"heron": {"owner": "heron", "checks": list(checks)}}
        repo.write("feature-checks.json", {"features": features, "unchecked": {"quiet": "speed"}})
        return (repo.text if text else repo.run)("verify", "--base", base, *options)

    return run


def shell(script):
    return {"run": ["sh", "-c", script]}


def test_feature_is_demonstrated(verify, tmp_path):
    status, text = verify("--work-dir", tmp_path / "work", text=True)
    assert status == 0
    assert text.splitlines()[-6:] == [
        "feature heron (heron): passed",
        "    model passed: 1 of 1 cases passed",
        "1 of 1 features demonstrated; checks: 1 passed, 0 failed, 0 deferred",
        "unchecked quiet: speed",
        "suite unit: 2 passed, 1 on the base, 0 lost",
        "passed",
    ]
    assert "$ sh probe.sh heron" in (tmp_path / "work" / "assembled.log").read_text()
    assert "not empty" in verify("--work-dir", tmp_path / "work")["error"]


@pytest.mark.parametrize(
    ("check", "probe", "detail"),
    [
        (HERON | {"model": "heron; echo 1/1 ok"}, {}, "no case ran"),
        (HERON, shell("echo 2/2 ok; echo 1/2 ok"), "3 of 4 cases passed"),
        (HERON, shell("echo 1/1 ok; exit 3"), "status 3"),
        (HERON, shell("sleep 60") | {"timeout": 0.05}, "took over"),
        (HERON, {"run": ["./absent"]}, "cannot run"),
        (HERON, {"finished": "Summary:"}, "ended before Summary:"),
        (HERON | {"model": "her.n"}, shell("echo heron") | {"evidence": "{model}"}, "no case ran"),
        ({"kind": "novel"}, {}, "no probe"),
        ({"kind": "model"}, {}, "lacks the field 'model'"),
    ],
)
def test_failing_checks(verify, check, probe, detail):
    report = verify("--skip-base", checks=[check], probe=probe)
    assert (report["exit_code"], report["features"][0]["status"]) == (1, "failed")
    assert detail in report["features"][0]["checks"][0]["detail"]


def test_cut_off_probe_is_tried_again(verify):
    probe = shell("test -e tried && sh probe.sh heron || { touch tried; exit 1; }")
    assert verify("--skip-base", probe=probe | {"finished": "^End", "tries": 2})["exit_code"] == 0


def test_optional_arguments(verify):
    probe = {"run": ["echo", ["-p", "{params}"], "end"], "evidence": "^{expected}$"}
    checks = [HERON | {"expected": "end"}, HERON | {"params": 5, "expected": "-p 5 end"}]
    assert verify("--skip-base", probe=probe, checks=checks)["exit_code"] == 0


def test_deferred_check_demonstrates_nothing(verify):
    status, text = verify(
        "--skip-base", probe={"needs_gpu": True, "needs_files": ["server"]}, text=True
    )
    assert status == 0
    assert "model deferred: needs server and a GPU" in text
    assert "0 of 1 features demonstrated; checks: 0 passed, 0 failed, 1 deferred" in text


def test_gpus_and_tokens_are_hidden(verify, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("GITHUB_TOKEN", "example")
    probe = shell('echo "<$CUDA_VISIBLE_DEVICES$GITHUB_TOKEN>"') | {"evidence": "<{seen}>"}
    assert verify("--skip-base", probe=probe, checks=[HERON | {"seen": ""}])["exit_code"] == 0
    report = verify(
        "--skip-base", "--gpu", probe=probe | {"needs_gpu": True}, checks=[HERON | {"seen": "0"}]
    )
    assert report["features"][0]["status"] == "passed"


def test_check_that_passes_without_its_pin_is_flagged(verify):
    report = verify(checks=[HERON | {"model": "wren"}])
    assert report["notices"] == ["feature heron: its model check also passes without heron"]


def test_case_that_vanishes_is_lost(verify):
    report = verify(change={"models/wren": None, "models/lark": "new\n"})
    assert (report["exit_code"], report["suites"][0]["lost"]) == (1, ["wren"])


def test_case_that_becomes_skipped_in_junit_is_lost(verify):
    script = """test -e built/heron && s='<skipped/>'
        echo "<testsuite><testcase classname='a' name='b'>$s</testcase>
              <testcase name='c'/><testcase name='d'><failure/></testcase></testsuite>" > r.xml"""
    (suite,) = verify(suite=shell(script) | {"junit": "r.xml"})["suites"]
    assert suite == {"name": "unit", "passed_on_base": 2, "passed": 1, "lost": ["a.b"]}


def test_suite_that_ran_nothing_fails(verify):
    assert "no case passed on the base" in verify(suite=SUITE | shell("true"))["problems"][0]


def test_failures_stop_the_later_stages(verify):
    report = verify(change={"build.sh": "echo no compiler; exit 1\n"})
    assert (report["exit_code"], report["stages_not_run"]) == (1, ["features", "base"])
    assert "no compiler" in report["problems"][0]
    assert verify(change={"a.py": "def ("})["stages_not_run"] == ["build", "features", "base"]
    assert "there is no feature egret" in verify("--feature", "egret")["error"]
