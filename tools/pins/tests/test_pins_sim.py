"""Each outcome of a simulation, on real repositories."""

import pytest


def numbered(name, count):
    return "".join(f"int {name}_{index} = {index};\n" for index in range(count))


BODY = numbered("original", 30)


def edited(index, text=BODY, value="changed"):
    return text.replace(f"original_{index} = {index};", f"original_{index} = {value};")


@pytest.fixture
def base(repo):
    return repo.commit(None, {"a.c": BODY, "list.txt": "first\nlast\n"})


def test_clean_pins_each_get_a_merge_commit(repo, base):
    one = repo.commit(base, {"a.c": edited(3)})
    two = repo.commit(base, {"a.c": edited(20)})
    report = repo.sim(base, one, two)
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean", "clean"])
    assert [(pin["commit"], pin["files"]) for pin in report["pins"]] == [(one, []), (two, [])]
    head = report["commit"]
    assert repo.show(head, "a.c").decode() == edited(20, edited(3))
    parents = repo.git("rev-parse", f"{head}^2", f"{head}^^2", f"{head}^^", f"{head}^{{tree}}")
    assert parents.split() == [two, one, base, report["tree"]]
    assert repo.git("rev-parse", f"refs/pins/{one}") == one
    repo.git("fsck", "--no-dangling", head)


def test_no_pins_is_plain_upstream(repo, base):
    repo.git("tag", "b1", base)
    repo.write("pr-set.json", {"prs": []})
    report = repo.run("sim")
    assert (report["exit_code"], report["commit"], report["release"]) == (0, base, "b1")


@pytest.mark.parametrize(
    ("path", "start", "end"),
    [
        ("list.txt", b"first\n", b"\n"),
        ("été/my list.txt", b"\xef\xbb\xbffirst\r\n", b"\r\n"),
        ('-odd "name"\n\t*\udce9', b"caf\xe9\n", b"\xff\n"),
        ("notes.rst", b"<<<<<<< ours\n=======\n||||||| old\n>>>>>>> theirs\n", b"\n"),
    ],
)
def test_additive_conflict_keeps_every_byte(repo, path, start, end):
    def version(*lines):
        return {path: ("100755", start + b"".join(line + end for line in (*lines, b"last")))}

    root = repo.commit(None, version())
    base = repo.commit(root, version(b"the entry of upstream"))
    report = repo.sim(base, repo.commit(root, version(b"the entry of the pin")))
    assert (report["exit_code"], report["outcomes"]) == (0, ["additive"])
    assert report["pins"][0]["files"] == [path]
    assert report["pins"][0]["resolutions"][0]["rule"] == 7
    expected = repo.commit(None, version(b"the entry of the pin", b"the entry of upstream"))
    assert report["tree"] == repo.git("rev-parse", f"{expected}^{{tree}}")


def test_conflict_names_the_upstream_commit_and_later_pins_go_on(repo, base):
    stale = repo.commit(base, {"a.c": edited(10, value="pin"), "list.txt": "first\npin\nlast\n"})
    fine = repo.commit(base, {"b.c": "int fine = 1;\n"})
    second_stale = repo.commit(base, {"a.c": edited(25, value="pin")})
    harmless = repo.commit(base, {"a.c": edited(1), "list.txt": "first\nupstream\nlast\n"})
    culprit = repo.commit(harmless, {"a.c": edited(10, edited(1))}, "Rework ten")
    tip = repo.commit(culprit, {"a.c": edited(25, edited(10, edited(1)))})

    report = repo.sim(tip, stale, fine, second_stale)
    assert (report["exit_code"], report["outcomes"]) == (1, ["conflict", "clean", "conflict"])
    first, second, third = report["pins"]
    assert (first["files"], first["resolvable"]) == (["a.c"], ["list.txt"])
    assert "rule 1" in first["refused"]["a.c"]
    cause = {"commit": culprit, "subject": "Rework ten", "pin": None, "files": ["a.c"]}
    assert first["causes"] == [cause]
    assert third["causes"][0]["commit"] == tip
    assert (first["provisional"], second["provisional"]) == (False, True)
    assert repo.show(report["commit"], "list.txt") == b"first\nupstream\nlast\n"


def test_conflict_names_each_earlier_pin(repo, base):
    pins = [
        repo.commit(base, {"a.c": edited(1)}),
        repo.commit(base, {"a.c": edited(10)}),
        repo.commit(base, {"list.txt": "premier\nlast\n"}),
        repo.commit(base, {"a.c": edited(10, value="other"), "list.txt": "erste\nlast\n"}),
    ]
    causes = repo.sim(base, *pins)["pins"][3]["causes"]
    assert [(c["commit"], c["files"]) for c in causes] == [
        (pins[1], ["a.c"]),
        (pins[2], ["list.txt"]),
    ]


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [
        ({"new.c": "int one;\n"}, {"new.c": "int two;\n"}, "different file"),
        ({"a.c": None}, {"a.c": edited(1)}, "modify/delete"),
        ({"a.c": None, "b.c": BODY}, {"a.c": None, "c.c": BODY}, "rename/rename"),
        ({"a.c": b"\0one"}, {"a.c": b"\0two"}, "binary"),
        ({"a.c": ("120000", "b.c")}, {"a.c": edited(1)}, "distinct types"),
        ({"lib": ("160000", "1" * 40)}, {"lib": ("160000", "2" * 40)}, "submodule"),
        ({"docs": "a file\n"}, {"docs/page": "a folder\n"}, "file/directory"),
    ],
)
def test_conflicts_that_are_not_about_lines_are_refused(repo, base, ours, theirs, reason):
    report = repo.sim(repo.commit(base, ours), repo.commit(base, theirs))
    assert (report["exit_code"], report["outcomes"]) == (1, ["conflict"])
    assert reason in " ".join(report["pins"][0]["reasons"])


def test_ancestor_of_the_base_is_upstream(repo, base):
    pin = repo.commit(base, {"a.c": edited(1)})
    report = repo.sim(repo.commit(pin, {"b.c": "int b;\n"}), pin)
    assert (report["exit_code"], report["outcomes"]) == (0, ["upstream"])
    assert report["pins"][0]["evidence"] == "proven"


def test_squashed_pin_is_upstream(repo, base):
    draft = repo.commit(base, {"new.c": numbered("feature", 5)})
    pin = repo.commit(draft, {"new.c": numbered("feature", 40)})
    squash = repo.commit(base, {"new.c": numbered("feature", 40)}, "Squashed")
    report = repo.sim(squash, pin)
    assert (report["exit_code"], report["outcomes"]) == (0, ["upstream"])
    assert (report["pins"][0]["evidence"], report["commit"]) == ("proven", squash)


def test_squashed_and_edited_pin_fails_until_it_may_be_dropped(repo, base):
    pin = repo.commit(base, {"new.c": numbered("feature", 40)})
    squash = repo.commit(base, {"new.c": numbered("feature", 38) + "int polished = 1;\n"})
    report = repo.sim(squash, pin)
    assert (report["exit_code"], report["outcomes"]) == (1, ["upstream"])
    result = report["pins"][0]
    assert (result["evidence"], result["lines"]["novel_in_base"]) == ("estimated", 38)
    assert result["lacking"] == {"new.c": ["int feature_38 = 38;", "int feature_39 = 39;"]}
    assert repo.sim(squash, pin, options=["--allow-drop", pin])["exit_code"] == 0


def test_partly_absorbed_pin_keeps_its_outcome(repo, base):
    pin = repo.commit(base, {"new.c": numbered("feature", 37), "more.c": numbered("more", 3)})
    report = repo.sim(repo.commit(base, {"new.c": numbered("feature", 37)}), pin)
    assert report["outcomes"] == ["clean"]
    assert "37 of 40 novel lines; cut the pin down" in report["notices"][0]


def test_pin_that_only_repeats_existing_lines_is_not_upstream(repo, base):
    assert repo.sim(base, repo.commit(base, {"a.c": BODY + BODY}))["outcomes"] == ["clean"]


def test_ancestor_of_an_earlier_pin_is_contained_even_if_reworked(repo, base):
    draft = repo.commit(base, {"new.c": "int draft_version = 1;\n"})
    final = repo.commit(draft, {"new.c": "int final_version = 2;\n"})
    report = repo.sim(base, final, draft)
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean", "contained"])
    assert report["commit"] == repo.sim(base, final)["commit"]
    assert "first lost: int draft_version" in report["notices"][0]


def test_missing_commit_gives_no_verdict_but_the_rest_is_reported(repo, base):
    report = repo.sim(base, "1" * 40, repo.commit(base, {"a.c": edited(1)}))
    assert (report["exit_code"], report["outcomes"]) == (2, ["missing", "clean"])
    assert report["pins"][1]["provisional"]


def test_git_failure_is_shown_in_its_own_words(repo, base):
    report = repo.sim(base, repo.commit(None, {"other": "project\n"}), base)
    assert (report["exit_code"], report["outcomes"]) == (2, ["conflict", "upstream"])
    assert "unrelated histories" in report["pins"][0]["reasons"][0]


def test_pins_come_from_their_source_or_else_the_mirror(repo, base, new_repo):
    source, mirror = new_repo("source", "--bare"), new_repo("mirror", "--bare")
    for remote in (source, mirror):
        repo.git("push", "-q", remote.path, f"{base}:refs/heads/main")
    live, rewritten = source.commit(base, {"a.c": edited(1)}), mirror.commit(base, {"b": "b\n"})
    mirror.git("update-ref", f"refs/pins/{rewritten}", rewritten)
    repo.write(
        "pins.toml", {"mirror": str(mirror.path), "sources": {"Acme/widget": str(source.path)}}
    )
    repo.write("pr-set.json", {"prs": [repo.url(1, live), repo.url(2, rewritten)]})

    assert repo.run("sim", "--base", base, "--offline")["outcomes"] == ["missing", "missing"]
    assert repo.run("sim", "--base", base)["outcomes"] == ["clean", "clean"]
    assert live not in mirror.git("for-each-ref")
    repo.run("sim", "--base", base, "--push-mirror")
    assert mirror.git("rev-parse", f"refs/pins/{live}") == live


def test_unusable_arguments_give_no_verdict(repo, base, tmp_path):
    assert "nowhere names no commit" in repo.sim("nowhere", base)["error"]
    report = repo.sim(base, base, options=["--repo", tmp_path])
    assert report["exit_code"] == 2
    assert "not a git repository" in report["error"]
    assert report["stages_not_run"] == ["lint", "merge", "contract", "checks"]


def test_reports_keep_foreign_text_inert(repo, tmp_path):
    path = "a|b`\x1b[2J\npassed"
    root = repo.commit(None, {path: "old\n"})
    base, pin = repo.commit(root, {path: "new\n"}, "``` <b>"), repo.commit(root, {path: "pin\n"})
    status, text = repo.text("sim", "--base", base, "--pin", pin, "--markdown", tmp_path / "s.md")
    assert status == 1
    assert text.splitlines()[1].split() == [pin[:12], pin[:12], "conflict"]
    assert "\x1b" not in text and "\npassed" not in text
    markdown = (tmp_path / "s.md").read_text()
    assert "| conflict | `` a\\|b`\\x1b[2J passed `` |" in markdown
    assert "````text\n" in markdown
