import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "packaging/completion.bash"
DRIVER = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_myna "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


def offers(myna, *words):
    result = subprocess.run(["bash", "-c", DRIVER, SCRIPT, myna, *words], capture_output=True)
    assert result.stderr == b""
    return result.stdout.decode().split()


def test_commands(myna):
    assert sorted(offers(myna, "se")) == ["selftest", "serve"]


def test_every_name_of_an_option(myna):
    assert {"-hf", "-hfr", "-hff", "-hft"} <= set(offers(myna, "run", "-hf"))
    assert offers(myna, "serve", "--drain") == ["--drain-timeout"]


def test_fixed_values(myna):
    assert offers(myna, "run", "-rea", "o") == ["on", "off"]


def test_anything_else_is_left_to_the_names_of_files(myna):
    assert offers(myna, "run", "-m", "") == []
    assert offers(myna, "nonsense", "-") == []
