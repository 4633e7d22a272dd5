"""Reading, validating and editing the files of a set."""

import codecs
import hashlib
import json

import pytest

A, B, C = "a" * 40, "b" * 40, "c" * 40
CHECK = {"kind": "arch", "arch": "heron"}


def test_valid_set_and_its_id(repo):
    prs = [repo.url(812, A) + "/", {"url": repo.url(7, B, "ours/widget"), "required": None, "x": 1}]
    repo.write("pr-set.json", {"_doc": [repo.url(1, C)], "prs": prs})
    features = {
        "heron": {"owner": "acme#812", "checks": [CHECK]},
        "old": {"owner": None, "checks": [CHECK]},
    }
    unchecked = {"ours#7": "load time only", "ours#9": "gone"}
    repo.write("feature-checks.json", {"schema": 1, "features": features, "unchecked": unchecked})
    report = repo.run("lint")
    assert report["exit_code"] == 0
    assert [(pin["identity"], pin["state"]) for pin in report["pins"]] == [
        ("acme#812", "unknown"),
        ("ours#7", "unknown"),
    ]
    lines = f"acme/widget#812:{A}\nours/widget#7:{B}\n"
    assert report["set_id"] == hashlib.sha256(lines.encode()).hexdigest()[:7]
    assert report["notices"] == ["feature-checks.json names ours#9, which is not pinned"]


def test_every_error_is_reported_in_one_run(repo):
    repo.write("pins.toml", {"sources": {"acme/widget": "origin"}})
    prs = [
        repo.url(1, A.upper()),
        repo.url(1, A) + "\n",
        7,
        {"url": repo.url(2, A), "required": "no"},
        repo.url(3, A, "stranger/widget"),
        repo.url(4, A),
        repo.url(4, B),
    ]
    repo.write("pr-set.json", {"prs": prs})
    features = {"f": {"owner": "acme#4", "checks": [{}]}, "g": {"checks": []}}
    repo.write(
        "feature-checks.json", {"schema": 2, "features": features, "unchecked": {"acme#4": " "}}
    )
    expected = [
        *("prs[0]", "prs[1]", "prs[2]", "prs[3]: `required`", "schema 2", "string `kind`"),
        *(
            "feature g",
            "the reason",
            "`sources`",
            "pinned 2 times",
            "both owns",
            "stranger#3 owns no",
        ),
    ]
    for command in ("lint", "sim"):
        report = repo.run(command)
        assert report["exit_code"] == 1
        for part, problem in zip(expected, report["problems"], strict=True):
            assert part in problem
    assert report["stages_not_run"] == ["merge", "contract", "checks"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pr-set.json", '{"prs": [,]}', "line 1 column 10"),
        ("pr-set.json", '{"prs": [], "prs": []}', "occurs twice"),
        ("pr-set.json", b'{"prs": [],\n"_doc": ["caf\xe9"]}', ":2: not UTF-8"),
        ("pins.toml", "[upstream]\nmin_age = 3", "unknown field `min_age`"),
        ("pins.toml", "[upstream]\ntag_pattern = '('", "not a regular expression"),
        ("pins.toml", "schema = 2", "schema"),
        ("pins.toml", "pin_file = 'absent.json'", "cannot read"),
        ("other.txt", "", "no pr-set.json or pins.toml"),
    ],
)
def test_unreadable_input_gives_no_verdict(repo, name, content, message):
    repo.write(name, content)
    report = repo.run("lint")
    assert report["exit_code"] == 2
    assert message in report["error"]


def test_states_of_pull_requests(repo, github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "example")
    base = repo.commit(None, {"a": "a\n"})
    pins = [repo.commit(base, {name: "new\n"}) for name in "bcde"]
    github.pull(1, [pins[0]], "merged")
    github.pull(2, [pins[1]], "closed", home=None)
    github.pull(3, [C], "closed")
    github.pull(4, [A] * 120 + [pins[3], B])
    prs = [repo.url(number, pin) for number, pin in enumerate(pins, 1)]
    prs[2] = {"url": prs[2], "required": False}
    repo.write("pr-set.json", {"prs": prs})
    repo.write("pins.toml", {"github_api": github.url})

    report = repo.run("sim", "--base", base)
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean", "clean", "skipped", "clean"])
    assert report["notices"] == [
        "acme#1: the pull request was merged; it stays pinned",
        "acme#2: the pull request was closed unmerged; it stays pinned",
        f"acme#4: the pull request has moved to {B[:12]}",
    ]
    assert set(github.tokens) == {"Bearer example"}
    offline = repo.run("sim", "--base", base, "--offline")
    assert offline["outcomes"] == ["clean"] * 4
    assert offline["set_id"] != report["set_id"]


def test_commit_must_belong_to_its_pull_request(repo, github):
    github.pull(1, [B])
    github.pull(2, [B] * 251)
    repo.write("pr-set.json", {"prs": [repo.url(number, A) for number in (1, 2, 3)]})
    repo.write("pins.toml", {"github_api": github.url})
    problems = [f"{A} is not a commit of acme/widget#1", "acme/widget#3 does not exist"]
    assert repo.run("lint")["problems"] == problems
    github.answers["/repos/acme/widget/pulls/3"] = 403
    assert "403" in repo.run("lint")["error"]


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")],
)
def test_drop_changes_nothing_else(repo, mark, encoding):
    def saved(*numbers):
        entries = ",\r\n\t\t".join(f'"{repo.url(number, A)}"' for number in numbers)
        text = f'{{"_doc": ["café {repo.url(2, A)}"],\r\n\t"prs": [{entries}], "x": 1.50}}'
        return mark + text.encode(encoding)

    path = repo.write("pr-set.json", saved(1, 2, 3))
    path.chmod(0o640)
    for number, rest in [(2, (1, 3)), (3, (1,)), (1, ())]:
        assert repo.run("drop", f"acme#{number}")["exit_code"] == 0
        assert path.read_bytes() == saved(*rest)
    assert path.stat().st_mode & 0o777 == 0o640
    assert "there is no pin acme#1" in repo.run("drop", "acme#1")["error"]


def test_drop_removes_or_orphans_the_checks(repo):
    repo.write("pr-set.json", {"prs": [repo.url(1, A), repo.url(2, B)]})
    settings = repo.write(
        "pins.toml", f'mirror = "origin" # Ours.\n[[pins]]\nname = "fix"\ncommit = "{C}"\n'
    )
    features = {f"f{n}": {"owner": f"acme#{n}", "checks": [CHECK], "note": n} for n in (1, 2)}
    path = repo.write(
        "feature-checks.json", {"features": features, "unchecked": {"fix": "trivial"}}
    )
    repo.run("drop", "acme#1")
    repo.run("drop", B, "--keep-checks")
    repo.run("drop", "fix")
    expected = {"features": {"f2": features["f2"] | {"owner": None}}, "unchecked": {}}
    assert json.loads(path.read_text()) == expected
    assert settings.read_text().strip() == 'mirror = "origin" # Ours.'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_drop_keeps_the_comments_around_a_plain_pin(repo, newline):
    dropped = f'[[pins]] # Ours.\nname = "a"\n\n# Reviewed.\ncommit = "{A}"\n'
    rest = f'\n# Waits for upstream.\n[[pins]]\nname = "b"\ncommit = "{B}"\n'
    path = repo.write("pins.toml", (dropped + rest).replace("\n", newline))
    assert repo.run("drop", "a")["exit_code"] == 0
    assert path.read_bytes() == rest.replace("\n", newline).encode()


def test_drop_of_an_inline_pin(repo):
    repo.write("pins.toml", f'pins = [{{name="a", commit="{A}"}}, {{name="b", commit="{B}"}}]')
    repo.run("drop", "a")
    assert [pin["identity"] for pin in repo.run("lint")["pins"]] == ["b"]


def test_merge_driver(repo):
    def merge(ours, theirs):
        documents = {"o": {"prs": [one, two]}, "a": ours, "b": theirs}
        report = repo.run("merge-driver", *(repo.write(n, d) for n, d in documents.items()))
        result = json.loads((repo.path / "a").read_text())
        assert result == ours or not report["problems"]
        return report["problems"][0] if report["problems"] else result

    one, two, new_one, new_two = repo.url(1, A), repo.url(2, A), repo.url(1, B), repo.url(2, B)
    repinned, optional = {"prs": [new_one, two]}, {"url": one, "required": False}
    assert merge(repinned, {"prs": [one, new_two], "x": 1}) == {"prs": [new_one, new_two], "x": 1}
    assert merge(repinned, {"prs": [optional, two]})["prs"][0] == optional | {"url": new_one}
    assert "`url` of acme#1" in merge(repinned, {"prs": [repo.url(1, C), two]})
    assert "number of pins" in merge(repinned, {"prs": [one]})
    assert "reordered" in merge(repinned, {"prs": [two, one]})
    assert "another pin" in merge({"prs": [repo.url(9, A), two]}, {"prs": [optional, two]})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pr-set.json", "\n", "is empty"),
        ("pr-set.json", '{"prs": [],}', "a comma too many"),
        ("pr-set.json", '// Ours.\n{"prs": []}', "JSON has no comments"),
        ("pins.toml", f'pins = [{{name = "my fix", commit = "{A}"}}]', "without spaces"),
        ("pins.toml", 'pins = [{name = "fix", commit = "abc1234"}]', "not a whole commit id"),
    ],
)
def test_slips_of_the_hand_are_named(repo, name, text, cause):
    repo.write(name, text)
    assert cause in repo.run("lint")["error"]
