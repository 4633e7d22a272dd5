"""Bringing a stale pin up to the base, and comparing a carried copy with its pull request."""

from types import SimpleNamespace

import pytest

IDENTITY = ("-c", "user.name=T", "-c", "user.email=t@example.com")


def listing(entry):
    return {"list.txt": f"first\n{entry}last\n"}


@pytest.fixture
def stale(repo, new_repo, github):
    remote = new_repo("remote", "--bare")
    root = repo.commit(None, listing("") | {"value": "the original value\n"})
    base = repo.commit(root, listing("upstream's entry\n") | {"value": "upstream's value\n"})
    settings = {"github_api": github.url, "owned": ["acme/widget"]}
    repo.write("pins.toml", settings | {"sources": {"acme/widget": str(remote.path)}})

    def pin(files, **pull):
        commit = repo.commit(root, files)
        repo.git("push", "-qf", remote.path, f"{commit}:refs/heads/topic")
        github.pull(1, [commit], **pull)
        url = repo.url(1, commit)
        repo.write("pr-set.json", f'{{ "_doc": ["{url}"],\r\n"prs": [ {{"url":"{url}"}} ] }}')
        return commit

    return SimpleNamespace(
        root=root,
        base=base,
        remote=remote,
        pin=pin,
        repin=lambda *options: repo.run("repin", "acme#1", "--base", base, *options),
        head=lambda: remote.git("rev-parse", "topic"),
        file=lambda: (repo.path / "pr-set.json").read_bytes().decode(),
    )


def test_proposal_then_push_then_write(repo, stale):
    old = stale.pin(listing("the pin's entry\n"))
    before = stale.file()
    report = stale.repin()
    new = report["proposal"]["new_commit"]
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean"])
    assert repo.git("rev-parse", f"{new}^1", f"{new}^2").split() == [old, stale.base]
    assert repo.show(new, "list.txt") == b"first\nupstream's entry\nthe pin's entry\nlast\n"
    assert len(report["proposal"]["resolutions"]) == 1
    assert "before the pin changes" in stale.repin("--write")["problems"][0]
    assert (stale.head(), stale.file()) == (old, before)

    assert stale.repin("--push")["proposal"]["pushed"]
    assert (stale.head(), stale.file()) == (new, before)
    assert stale.repin("--write")["exit_code"] == 0
    assert stale.file() == new.join(before.rsplit(old, 1))


def test_a_person_resolves_what_is_refused(repo, stale, tmp_path):
    stale.pin(listing("the pin's entry\n") | {"value": "the pin's value\n"})
    work = tmp_path / "mérge here"
    assert "pass --work-dir" in stale.repin()["problems"][0]
    assert stale.repin("--work-dir", work)["proposal"]["refused"].keys() == {"value"}
    assert repo.git("-C", work, "diff", "--name-only", "--diff-filter=U") == "value"
    assert "not committed" in stale.repin("--work-dir", work)["problems"][0]

    repo.git("-C", work, *IDENTITY, "commit", "-qam", "Markers and all")
    report = stale.repin("--work-dir", work, "--push")
    assert (report["outcomes"], report["proposal"]["pushed"]) == (["silent_damage"], False)

    (work / "value").write_text("a compromise value\n")
    repo.git("-C", work, *IDENTITY, "commit", "-qam", "Resolve", "--amend")
    report = stale.repin("--work-dir", work, "--push", "--write")
    assert report["exit_code"] == 0
    assert report["proposal"]["lines_lost"] == {"value": ["the pin's value"]}
    assert report["proposal"]["lines_gained"] == {"value": ["a compromise value"]}
    assert stale.head() == repo.git("-C", work, "rev-parse", "HEAD")
    assert stale.head() in stale.file()


@pytest.mark.parametrize(
    ("pull", "reason"),
    [({"state": "merged"}, "is merged"), ({"home": "other/widget"}, "not `owned`")],
)
def test_only_open_pull_requests_of_ours(stale, pull, reason):
    old = stale.pin({"new": "work\n"}, **pull)
    report = stale.repin("--push", "--write")
    assert (report["exit_code"], stale.head()) == (1, old)
    assert reason in report["problems"][0]


def test_moved_branch_and_current_pin_are_blocked(repo, stale):
    old = stale.pin({"new": "work\n"})
    assert "already contains" in repo.run("repin", "acme#1", "--base", stale.root)["problems"][0]
    stale.remote.git("branch", "-f", "topic", stale.remote.commit(old, {"new": "unreviewed\n"}))
    assert "ride along" in stale.repin("--push")["problems"][0]


def test_without_the_api_the_branch_must_be_named(stale):
    stale.pin({"new": "work\n"})
    assert "--branch" in stale.repin("--offline")["problems"][0]
    assert stale.repin("--offline", "--branch", "topic")["exit_code"] == 0


def test_plain_pin_is_repinned_although_another_is_stale(repo, stale):
    old, other = stale.pin({"new": "work\n"}), repo.commit(stale.root, {"value": "other\n"})
    (repo.path / "pr-set.json").unlink()
    before = (
        f'[[pins]]\r\nname = "other"\r\ncommit = "{other}"\r\n[[pins]]\r\nname = "fix"\r\n'
        f'commit = "{old}" # Reviewed.\r\nremote = "{stale.remote.path}"\r\nbranch = "topic"\r\n'
    )
    path = repo.write("pins.toml", before)
    report = repo.run("repin", "fix", "--base", stale.base, "--push", "--write")
    assert (report["exit_code"], report["outcomes"]) == (1, ["conflict", "clean"])
    assert stale.head() != old
    assert path.read_bytes().decode() == before.replace(old, stale.head())


def test_carry_report(repo):
    base = repo.commit(None, {"held": "0\n", "gone": "0\n"})
    first = repo.commit(base, {"same": "1\n", "edited": "1\n", "gone": None})
    head = repo.commit(first, {"same": "2\n", "held": "2\n", "left": "2\n"})
    copy = repo.commit(first, {"edited": "ours\n"})
    assert repo.run("carry", "--base", base, copy, head)["carried"] == {
        "edited": "diverged",
        "gone": "deleted",
        "held": "diverged",
        "left": "omitted",
        "same": "superseded",
    }
    assert "rebuild it" in repo.run("carry", "--base", base, first, first)["notices"][0]
