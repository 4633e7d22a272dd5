"""Choosing the base: by age, by name, over a window, and by falling back."""

import json
from datetime import UTC, datetime, timedelta

import pytest

NOW = datetime(2026, 8, 1, 12, tzinfo=UTC)
AT_NOON = ("--now", "2026-08-01T14:00+02:00")


def ago(hours):
    return NOW - timedelta(hours=hours)


@pytest.fixture
def tags(repo):
    """Upstream changes `value` in b10, six hours ago."""
    commits, parent = {}, None
    for name, hours in [("b7", 40), ("b8", 30), ("b9", 20), ("b10", 6), ("b11", 5.99), ("b12", 1)]:
        files = {"value": "old\n" if hours > 6 else "new\n", "tag": name}
        commits[name] = parent = repo.commit(parent, files, date=int(ago(hours).timestamp()))
        repo.git("tag", name, parent)
    repo.git("tag", "b10-mix-1234567", commits["b10"])
    return commits


def test_newest_aged_tag_with_the_boundary_included(repo, tags):
    assert repo.run("base", *AT_NOON)["base"] == {
        "tag": "b10",
        "commit": tags["b10"],
        "date": ago(6).isoformat(),
        "date_source": "committer date",
    }
    assert "at least 6 hours old" in repo.run("base", "--now", "2020-01-01")["error"]


def test_tagger_date_beats_an_old_commit(repo, tags, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", ago(2).isoformat())
    repo.git(
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.com",
        "tag",
        "-fam",
        "x",
        "b10",
        tags["b10"],
    )
    assert repo.run("base", *AT_NOON)["base"]["tag"] == "b9"
    named = repo.run("base", "--tag", "b10", *AT_NOON)["base"]
    assert (named["commit"], named["date_source"]) == (tags["b10"], "tagger date")
    assert "does not match" in repo.run("base", "--tag", "b10-mix-1234567")["error"]


def test_releases_from_the_api_or_a_file(repo, tags, github):
    def release(name, hours, **flags):
        return {"tag_name": name, "published_at": ago(hours).isoformat(), **flags}

    releases = [release("b7", 50)] * 100 + [
        release("b8", 8, prerelease=True),
        release("b9", 7, draft=True),
        release("nightly", 7),
        release("b10", 3),
        {"tag_name": "b11", "draft": True, "published_at": None},
    ]
    path = repo.write("releases.json", json.dumps(releases))
    assert repo.run("base", "--releases", path, *AT_NOON)["base"]["tag"] == "b8"
    github.answers["/repos/acme/widget/releases"] = releases
    repo.write("pins.toml", {"github_api": github.url, "upstream": {"repository": "acme/widget"}})
    base = repo.run("base", *AT_NOON)["base"]
    assert (base["tag"], base["date_source"]) == ("b8", "publication date")


def test_upstream_tags_are_fetched_apart_from_the_users_own(repo, tags, new_repo):
    fork = new_repo("fork")
    fork.git("tag", "b10", own := fork.commit(None, {"own": "work\n"}))
    fork.write("pins.toml", {"upstream": {"remote": str(repo.path)}})
    assert fork.run("base", *AT_NOON)["base"]["commit"] == tags["b10"]
    assert fork.run("base", "--offline", *AT_NOON)["base"]["commit"] == tags["b10"]
    assert fork.git("for-each-ref", "--format=%(objectname)", "refs/tags") == own


def test_several_bases_at_once(repo, tags):
    pin = repo.commit(tags["b7"], {"value": "pin\n"})
    report = repo.run("sim", "--pin", pin, "--tag", "b9", "--tag", "b12")
    assert (report["exit_code"], report["outcomes"]) == (1, ["clean"])
    assert report["other_runs"][0]["pins"][0]["outcome"] == "conflict"
    window = repo.run("sim", "--pin", pin, "--window", *AT_NOON)
    assert [run["base"]["tag"] for run in [window, *window["other_runs"]]] == ["b10", "b11", "b12"]


@pytest.mark.parametrize(
    ("last_release", "status", "chosen", "rejected"),
    [
        ("b9-mix-0123abc", 0, "b9", ["b11", "b10"]),
        ("b10", 1, "b11", ["b10"]),
        ("b1-mix-0123abc", 1, "b11", []),
    ],
)
def test_fallback_stops_at_the_last_release(repo, tags, last_release, status, chosen, rejected):
    pin = repo.commit(tags["b7"], {"value": "pin\n"})
    report = repo.run(
        "sim", "--pin", pin, "--now", ago(-1).isoformat(), "--last-release", last_release
    )
    assert (report["exit_code"], report["base"]["tag"]) == (status, chosen)
    assert [run["base"]["tag"] for run in report["rejected_runs"]] == rejected
    assert all(run["pins"][0]["failed_stage"] == "merge" for run in report["rejected_runs"])
