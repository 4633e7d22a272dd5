"""Damage that git does not see: in single files, then in assembled trees."""

import pytest
from myna_pins.checks.readers import read_file
from myna_pins.store import Blob


def chain(*conditions):
    return "void f() {\n" + "\nelse ".join(f"if ({text}) {{ g(); }}" for text in conditions) + "}"


def defects(path, source):
    return [(d.check, d.line) for d in read_file(path, Blob("", source.encode())).defects]


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("path", "source", "check", "line"),
    [
        ("a.h", "enum t { A = 43,\nB = 0x2bu };", "duplicate_id", 2),
        ("a.c", "typedef enum { A,\nA } t;", "duplicate_id", 2),
        ("a.h", "enum t {\n#if X\nA = -1,\nB = -1,\n#endif\n};", "duplicate_id", 4),
        ("a.h", "enum t { T_A = 43, T_B,\nT_COUNT = 44 };", "count", 2),
        ("a.h", "enum class T : int { a, b = 5,\ncount = 2 };", "count", 2),
        ("a.h", "enum t { TY_A, TY_B };\n#define TY_COUNT 1 // types\n", "count", 2),
        ("a.h", "enum t { TY_A, TY_B };\nconstexpr int TY_COUNT = 1;", "count", 2),
        ("a.c", "void f() { switch (x) { case A: case B: g();\ncase A: ; } }", "duplicate_case", 2),
        ("a.cpp", 'const std::map<T, S> m = { {KEY, "a"},\n{KEY, "b"} };', "duplicate_key", 2),
        ("a.cpp", chain("x == AA || x == BB", "y", "(BB == x)"), "unreachable_branch", 4),
        (
            "a.cu",
            chain("m.k == K::a", "m.k == 2", "m.k == 2 ||\nm.k == K::a"),
            "unreachable_branch",
            4,
        ),
        ("a.py", "d = {'a': 1, **x, **x,\n\"a\": 2}", "duplicate_key", 2),
        ("a.py", "d = {Arch.A: 1,\nArch . A: 2}", "duplicate_key", 2),
        ("a.py", "class T(enum.IntEnum):\n  A = 43\n  B = 43", "duplicate_id", 3),
        ("a.py", "class T(Enum):\n  A = auto()\n  A = auto()", "duplicate_id", 3),
        ("a.py", "if x == 'a': f()\nelif x == 'a': g()", "unreachable_branch", 2),
        ("a.py", "x = 1\ndef (", "syntax", 2),
        ("a.json", '{"a": {"k": 1,\n"\\u006b": 2}, "k": 3}', "duplicate_key", 2),
        ("a.md", "x\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> pin\n", "conflict_marker", 2),
    ],
)
def test_finds(path, source, check, line, start, newline):
    assert defects(path, start + source.replace("\n", newline)) == [(check, line)]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.h", "enum t { A = 1, ALIAS = A, /* B = 1, */ C = 010, D = 10 }; enum u { E = 1 };"),
        ("a.h", "enum t {\n#if X\nA = 1,\n#else\nA = 1,\n#endif\nT_COUNT };"),
        ("a.h", "enum t { OP_SUM, OP_COUNT, OP_MAX }; enum { SIZE = 9, RETRY_COUNT = 3 };"),
        ("a.c", "void f() { switch (x) { case A: switch (y) { case A: ; } } }"),
        ("a.c", "void f() { switch (x) {\n#if X\ncase A: ;\n#else\ncase A: ;\n#endif\n} }"),
        ("a.cpp", 'std::multimap<T, S> m = { {KEY, "a"}, {KEY, "b"} }; int f(int); int f(char);'),
        ("a.cpp", chain("x == AA && y", "x == AA", "x == AA || x == BB", "y == AA")),
        ("a.cpp", chain("next() == AA", "next() == AA")),
        ("a.cpp", "void f() { if (x == AA) { if (x == AA) g(); } if (x == AA) g(); }"),
        (
            "a.c",
            "void f() { if (a) {\n#if X\n} else if (x == AA) {\n"
            "#else\n} else if (x == AA) {\n#endif\n} }",
        ),
        ("a.py", "d = {1: {1: 2}, '1': 3, next(i): 4, next(i): 5}"),
        ("a.py", "class T(Enum):\n  A = 1\n  B = A\nclass Plain:\n  A = 1\n  B = 1"),
        ("a.json", '[{"k": 1}, {"k": 2}]'),
        ("a.json", '{"k": {{template}}, "k": 2}'),
        ("a.rst", "Title\n=======\n"),
    ],
)
def test_stays_silent(path, source):
    assert defects(path, source) == []


def types(*members, count):
    lines = "".join(f"    TYPE_{name} = {value},\n" for name, value in members)
    return {
        "types.h": f"enum type {{\n    TYPE_F32 = 42,\n{lines}\n    TYPE_COUNT = {count},\n}};\n"
    }


def test_two_pins_that_both_take_type_id_43(repo):
    base = repo.commit(None, types(count=43))
    first = repo.commit(base, types(("HERON", 43), count=44))
    second = repo.commit(base, types(("EGRET", 43), count=44))
    report = repo.sim(base, first, second)
    assert (report["exit_code"], report["outcomes"]) == (1, ["clean", "silent_damage"])
    assert report["pins"][1]["files"] == ["types.h"]
    assert report["findings"] == [
        {
            "check": "duplicate_id",
            "path": "types.h",
            "line": 4,
            "message": "TYPE_EGRET and TYPE_HERON both equal 43",
            "pin": second[:12],
            "in_pin_alone": False,
        }
    ]
    waiver = {"pin": second[:12], "path": "types.h", "text": "equal 43", "reason": "an alias"}
    repo.write("pins.toml", {"waivers": [waiver]})
    assert repo.sim(base, first, second, command="checks")["exit_code"] == 0


def test_only_new_defects_count_and_a_pin_may_have_its_own(repo):
    old = "OLD = {'a': 1, 'a': 2}\n" + "".join(f"line_{i} = {i}\n" for i in range(9))
    base = repo.commit(None, {"a.py": old})
    moves = repo.commit(base, {"a.py": None, "b.py": "# Moved.\n" + old})
    assert repo.sim(base, moves)["findings"] == []
    (finding,) = repo.sim(base, repo.commit(base, {"a.py": old + "NEW = {'a': 1, 'a': 2}\n"}))[
        "findings"
    ]
    assert (finding["line"], finding["in_pin_alone"]) == (11, True)
    assert len(repo.run("checks", "--tree", base)["findings"]) == 1


def test_scanning_nothing_is_not_a_pass(repo):
    base = repo.commit(None, {"a.c": "int a;\n"})
    repo.write("pins.toml", {"checks": {"include": ["src/*"]}})
    report = repo.sim(base, repo.commit(base, {"a.c": "int b;\n"}))
    assert (report["exit_code"], report["files_scanned"]) == (1, 0)


def operations(names, version, table=None):
    members = "".join(f"    OP_{name},\n" for name in names)
    entries = "".join(f'    "{name}",\n' for name in table or names)
    return {
        "op.h": f"enum op {{\n{members}    OP_COUNT,\n}};\n",
        "op.c": f"static const char * NAMES[OP_COUNT] = {{\n{entries}}};\n",
        "rpc.h": f"#define PROTOCOL {version}\n\n"
        f'static_assert(OP_COUNT == {len(names)}, "OP_COUNT != {len(names)}");\n',
    }


def test_counts_that_collapsed_are_found_and_may_be_repaired(repo):
    base = repo.commit(None, operations("ABCD", 7))
    pins = repo.commit(base, operations("XABCD", 8)), repo.commit(base, operations("ABCDY", 8))
    report = repo.sim(base, *pins)
    assert report["outcomes"] == ["clean", "silent_damage"]
    assert [f["message"] for f in report["findings"]] == ["OP_COUNT is asserted to be 5, but is 6"]

    repo.write("pins.toml", {"counts": {"OP_COUNT": {"version": "PROTOCOL"}}})
    report = repo.sim(base, *pins)
    assert (report["exit_code"], len(report["notices"])) == (0, 2)
    assert repo.show(report["commit"], "rpc.h").decode() == operations("XABCDY", 9)["rpc.h"]


def test_short_table_and_unmoved_version_are_never_repaired(repo):
    base = repo.commit(None, operations("ABCD", 7))
    repo.write("pins.toml", {"counts": {"OP_COUNT": {"version": "PROTOCOL"}}})
    report = repo.sim(base, repo.commit(base, operations("ABCDY", 7, table="ABCD")))
    assert [finding["message"] for finding in report["findings"]] == [
        "NAMES has 4 entries, but OP_COUNT is 5",
        "OP_COUNT changed, but PROTOCOL is still 7",
    ]


def test_join_that_renumbers_members_draws_a_notice(repo):
    def kinds(extra):
        return {"kind.h": f"enum kind {{\n  FIRST,\n{extra}}};\n"}

    root = repo.commit(None, kinds(""))
    report = repo.sim(
        repo.commit(root, kinds("  THEIRS,\n")), repo.commit(root, kinds("  OURS,\n"))
    )
    assert report["outcomes"] == ["additive"]
    assert report["notices"][0].endswith("kind.h: the join renumbers THEIRS")
