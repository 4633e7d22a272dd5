import subprocess


def selftest(myna, *words):
    return subprocess.run([myna, "selftest", *words], capture_output=True, text=True)


def test_runs_the_cases_that_a_filter_lists(myna):
    names = selftest(myna, "--list", "--filter", "rope").stdout.splitlines()
    result = selftest(myna, "--device", "cpu", "--filter", "rope")
    assert result.returncode == 0
    assert names
    assert f"{len(names)} of {len(names)} cases passed" in result.stdout


def test_running_no_case_is_a_failure(myna):
    result = selftest(myna, "--device", "cpu", "--filter", "no such case")
    assert result.returncode == 1
    assert "no such case" in result.stderr
