"""The rules that decide whether a conflict is purely additive."""

import pytest
from myna_pins.additive import Refusal, Region, join, resolve

ARM = "case {}:\n{{\n  size = 4;\n}} break;\n"


@pytest.mark.parametrize(
    ("current", "ancestor", "incoming", "rule"),
    [
        ("one();\n", "", "two();\n", 7),
        ("one();\n", " \n\n", "two();\n", 7),
        ("if (a) {\n one();\n return;\n}\n", "", "if (b) {\n two();\n return;\n}\n", 7),
        (ARM.format("A"), "", ARM.format("B"), 4),
        (ARM.format("Kind::A"), "", ARM.format("Kind::B"), 4),
        (ARM.format("':'"), "", ARM.format("';'"), 4),
        ("case A:\n", "", "case B: // new\ncase C:\n", 4),
        ("default:\n  stop();\n", "", "case B:\n  stop();\n", 4),
    ],
)
def test_keeps_both_with_the_incoming_side_first(current, ancestor, incoming, rule):
    assert join(Region(current, ancestor, incoming)) == (rule, incoming + current)


def test_identical_sides_are_kept_once():
    assert join(Region("one();\n", "\n", "one();\n")) == (3, "one();\n")


@pytest.mark.parametrize(
    ("current", "ancestor", "incoming", "reason"),
    [
        ("one();\n", "old();\n", "two();\n", "rule 1"),
        ("\n", "", "two();\n", "rule 2"),
        ("one();\n", "", "  one();\r\n", "rule 5"),
        ("one();\nreturn 0;\n", "", "two();\nreturn 0;\n", "rule 5"),
        (ARM.format("A"), "", "case B: " + ARM.format("A"), "rule 5"),
        ("});\n", "", "two();\n", "rule 6"),
        ("case A:\n", "", "case B:\n  two();\n", "fall-through"),
        ("case A: one(); break;\n", "", "case B:\n// the same\n", "fall-through"),
        ("case A:\n  break;\n", "", "case B:\n  [[fallthrough]];\n", "fall-through"),
    ],
)
def test_refuses(current, ancestor, incoming, reason):
    with pytest.raises(Refusal, match=reason):
        join(Region(current, ancestor, incoming))


@pytest.mark.parametrize(
    "text",
    [
        b"<<< a\n1\n===\n2\n>>> b\n",
        b"<<< a\n1\n||| o\n===\n2\n",
        b"<<< a\n<<< c\n1\n||| o\n===\n2\n>>> b\n",
        b"no markers\n",
    ],
)
def test_malformed_markers_are_refused(text):
    with pytest.raises(Refusal, match="markers"):
        resolve("file", text, marker_size=3)
