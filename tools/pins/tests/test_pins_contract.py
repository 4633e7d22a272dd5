"""Whether each pin's changes survive in the assembled tree."""

import pytest

FILLER = "".join(f"int filler_{index} = {index};\n" for index in range(12))
FEATURE = "register_feature(heron);\nregister_feature(egret);\n"


@pytest.fixture
def base(repo):
    return repo.commit(None, {"a.c": FILLER, "old.c": "int obsolete_helper = 1;\n"})


def losses(report, index=0):
    fields = ("kind", "path", "kept", "total", "first")
    return [tuple(loss[name] for name in fields) for loss in report["pins"][index]["losses"]]


def test_lines_that_a_clean_merge_drops(repo, base):
    pin = repo.commit(base, {"a.c": FEATURE + FILLER})
    bystander = repo.commit(base, {"b.c": "int bystander = 1;\n"})
    # The author merged the first pin into their branch, and kept only their own side.
    careless = repo.commit([repo.commit(base, {"c.c": "int careless = 1;\n"}), pin], {})
    report = repo.sim(base, pin, bystander, careless)
    assert (report["exit_code"], report["outcomes"]) == (1, ["silent_damage", "clean", "clean"])
    assert report["pins"][0]["files"] == ["a.c"]
    assert losses(report) == [("lines", "a.c", 0, 2, "register_feature(heron);")]
    assert report["pins"][0]["losses"][0]["removed_by"] == careless[:12]


@pytest.mark.parametrize(
    ("change", "undoing", "expected"),
    [
        ({"logo.bin": b"\0"}, {"logo.bin": None}, ("file", "logo.bin", 0, 1, "logo.bin")),
        ({"old.c": None}, {"old.c": "back\n"}, ("deletion", "old.c", 0, 1, "old.c")),
        (
            {"a.c": FILLER.replace("int filler_3 = 3;\n", "")},
            {"a.c": FILLER},
            ("deletion", "a.c", 0, 1, "int filler_3 = 3;"),
        ),
        (
            {"a.c": FILLER + "int filler_3 = 3;\n"},
            {"a.c": FILLER},
            ("lines", "a.c", 0, 1, "int filler_3 = 3;"),
        ),
        (
            {"a.c": FILLER + "OP_NEW,\n// OP_PROSE\n"},
            {"a.c": FILLER + "// OP_NEW\n", "b.c": "OP_NEW,\n"},
            ("symbol", "a.c", 0, 1, "OP_NEW"),
        ),
    ],
)
def test_each_kind_of_loss(repo, base, change, undoing, expected):
    repo.write("pins.toml", {"contract": {"symbol_prefixes": ["OP_"]}})
    pin = repo.commit(base, change | {"anchor.c": "int anchor_of_the_pin;\n"})
    assert losses(repo.sim(base, pin, repo.commit(pin, undoing))) == [expected]


def test_comments_short_lines_and_reindenting_are_no_loss(repo, base):
    pin = repo.commit(base, {"a.c": FILLER + "// a remark of some length\nx = 1;\n" + FEATURE})
    later = repo.commit(pin, {"a.c": FILLER + FEATURE.replace("reg", "\treg").replace(";", "; //")})
    assert repo.sim(base, pin, later)["exit_code"] == 0


def test_upstream_rename_is_followed(repo, base):
    pin = repo.commit(base, {"a.c": FILLER + FEATURE})
    report = repo.sim(repo.commit(base, {"a.c": None, "src/moved.c": FILLER}), pin)
    assert (report["exit_code"], report["outcomes"]) == (0, ["clean"])


def test_copies_that_others_remove_are_no_loss(repo):
    line = "release_the_lock(state);\n"
    root = repo.commit(None, {"a.c": line + FILLER + line + FILLER})
    base = repo.commit(root, {"a.c": FILLER + line + FILLER})
    pin = repo.commit(root, {"a.c": line + FILLER + line + FILLER + line})
    other = repo.commit(base, {"a.c": FILLER + FILLER})
    assert repo.sim(base, pin, other)["outcomes"] == ["clean", "clean"]


def test_upstream_merged_into_a_pin_is_not_part_of_its_contract(repo, base):
    left = repo.commit(base, {"left.c": "int from_the_left = 1;\n"})
    right_files = {"right.c": "int from_the_right = 1;\n"}
    right = repo.commit(base, right_files)
    pin = repo.commit([left, right], right_files | {"a.c": FILLER + FEATURE})
    tip = repo.commit([right, left], {"left.c": "int reworked = 2;\n", "right.c": None})
    assert len(repo.git("merge-base", "--all", tip, pin).split()) == 2
    assert repo.sim(tip, pin)["exit_code"] == 0
    (file,) = repo.sim(tip, pin, command="contract", options=["--print"])["contracts"][pin[:12]]
    assert (file["path"], file["added"]) == ("a.c", FEATURE.splitlines())


def test_share_and_waivers(repo, base):
    pin = repo.commit(base, {"a.c": FILLER + FEATURE})
    later = repo.commit(pin, {"a.c": FILLER + "register_feature(heron);\n"})
    waiver = {"pin": pin[:12], "path": "*.c", "text": "egret", "reason": "withdrawn"}
    for settings, status in [
        ({"contract": {"required_share": 0.6}}, 1),
        ({"contract": {"required_share": 0.5}}, 0),
        ({"waivers": [waiver | {"text": "heron"}]}, 1),
        ({"waivers": [waiver]}, 0),
    ]:
        repo.write("pins.toml", settings)
        report = repo.sim(base, pin, later, command="contract")
        assert report["exit_code"] == status
    assert report["notices"] == [f"{pin[:12]}: waived in a.c: withdrawn"]
    assert report["stages_not_run"] == ["checks"]


def test_a_tree_merged_by_hand(repo, base):
    pin = repo.commit(base, {"a.c": FILLER + FEATURE})
    by_hand = repo.commit([base, pin], {"a.c": FILLER + "register_feature(heron);\n"})
    report = repo.sim(base, pin, command="contract", options=["--tree", by_hand])
    assert losses(report) == [("lines", "a.c", 1, 2, "register_feature(egret);")]
    assert repo.sim(base, pin, command="contract", options=["--tree", pin])["exit_code"] == 0


def test_changes_of_type_and_mode_do_not_confuse_the_diff(repo, base):
    changes = {
        "a.c": ("100755", FILLER),
        "empty": "",
        "lib": ("160000", "1" * 40),
        "old.c": ("120000", "a.c"),
        "z.patch": "diff --git a/x b/x\n@@ -1 +1 @@\n",
    }
    pin = repo.commit(base, changes)
    files = repo.sim(base, pin, command="contract", options=["--print"])["contracts"][pin[:12]]
    assert {file["path"]: file["added"] for file in files} == dict.fromkeys(changes, []) | {
        "z.patch": ["diff --git a/x b/x"]
    }
    assert repo.sim(base, pin)["exit_code"] == 0
