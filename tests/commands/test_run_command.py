"""`myna run`, from a script and on a terminal."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess

import pytest


@pytest.fixture
def run(call, models):
    def run_model(*flags, model="scripted", **options):
        return call("run", models / model, "-t", 1, "-c", 512, "--temp", 0, *flags, **options)

    return run_model


def prompt_tokens(result):
    return [int(count) for count in re.findall(r"prompt: (\d+) tokens", result.stderr)]


def test_prints_the_reply_alone_and_then_its_speed(run):
    result = run("-p", "say accents")
    assert result.stdout == "météo 🦜 日本語\u2028ok\n"
    assert re.search(r"reply: \d+ tokens, [\d.]+ tokens/s, [\d.]+ GB/s", result.stderr)


def test_reads_the_prompt_from_standard_input_or_a_file(run, tmp_path):
    assert run(text="say count\n").stdout == "one two three four\n"
    (tmp_path / "prompt").write_text("say count\n")
    assert run("-f", tmp_path / "prompt", "-r", " three").stdout == "one two\n"
    assert "there is no prompt" in run(status=1).stderr


def test_reasoning_goes_to_standard_error_and_keeps_to_its_budget(run):
    result = run("-p", "say think")
    assert result.stdout == "High tide is at noon.\n"
    assert "The moon pulls on the sea." in result.stderr
    result = run("-p", "say think", "--reasoning-budget", 3)
    assert result.stdout == "High tide is at noon.\n"
    assert "The" in result.stderr and "sea" not in result.stderr


def test_a_base_model_continues_the_text(run, models, tmp_path):
    shutil.copytree(models / "scripted", tmp_path / "base")
    config = {"bos_token": "<s>", "eos_token": "<|im_end|>"}
    (tmp_path / "base" / "tokenizer_config.json").write_text(json.dumps(config))
    result = run("-p", "az", "-n", 2, "--display-prompt", model=tmp_path / "base")
    assert (result.stdout, prompt_tokens(result)) == ("azzzzz\n", [3])
    assert run("-p", "az", "-n", 2, "-no-cnv").stdout == "zzzz\n"


def test_a_chat_remembers_its_turns_until_it_is_cleared(run):
    result = run("-i", text="say count\nsay count\n/regen\n/clear\nsay count\n/exit\nsay code\n")
    assert result.stdout == "one two three four\n" * 4
    first, second, again, fresh = prompt_tokens(result)
    assert first == fresh < second == again
    assert "cached" in result.stderr


def test_a_prompt_that_is_too_long_is_refused(run):
    result = run("-p", "a" * 600, status=1)
    assert "too long" in result.stderr and "512 (-c)" in result.stderr and not result.stdout


def test_a_full_context_ends_the_reply_unless_it_may_shift(run):
    assert "context of 512 tokens is full" in run("-p", "say forever").stderr
    assert run("-p", "say forever", "--context-shift", "-n", 900).stdout == "zz" * 900 + "\n"


def test_holds_the_reply_to_a_grammar_or_a_schema(run):
    for flags in (["-p", "hi", "-rea", "off"], ["-p", "hi", "-no-cnv"]):
        assert run(*flags, "--grammar", 'root ::= "yes"', model="dense").stdout == "yes\n"
    schema = {"enum": [{"tide": "high"}, 7]}
    reply = run("-p", "hi", "--reasoning-budget", 5, "-j", json.dumps(schema), model="dense").stdout
    assert json.loads(reply) in schema["enum"]


@pytest.mark.parametrize("model", ["dense", "windowed", "recurrent"])
def test_a_saved_cache_and_drafts_leave_the_reply_as_it_is(run, models, tmp_path, model):
    flags = ["-p", "tide table " * 20, "-n", 40, "--ignore-eos", "--temp", 1, "--seed", 5]
    plain = run(*flags, model=model).stdout
    first, second = (run(*flags, "--cache-dir", tmp_path, model=model) for _ in range(2))
    assert first.stdout == second.stdout == plain
    assert "cached" not in first.stderr
    assert int(re.search(r"(\d+) cached", second.stderr)[1]) > 200
    drafted = run(*flags, "-md", models / "dense", "--spec-draft-n-min", 3, model=model)
    assert drafted.stdout == plain and "drafts:" in drafted.stderr


def test_a_draft_model_with_other_tokens_is_refused(run, models, tmp_path):
    shutil.copytree(models / "dense", tmp_path / "other")
    path = tmp_path / "other" / "tokenizer.json"
    tokenizer = json.loads(path.read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    path.write_text(json.dumps(tokenizer))
    message = run("-p", "hi", "-md", tmp_path / "other", status=1).stderr
    assert 'token 97 is "b" in the draft model and "a" in the main model' in message


class Terminal:
    def __init__(self, command):
        self.descriptor, child = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "LC_ALL": "C"}
        streams = {"stdin": child, "stdout": child, "stderr": child}
        self.process = subprocess.Popen(command, env=environment, **streams)
        os.close(child)
        self.unread = b""

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def read_until(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 60)[0], self.unread[-200:]
            self.unread += os.read(self.descriptor, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()


@pytest.fixture
def terminal(myna, models):
    opened = Terminal([myna, "run", models / "scripted", "-t", "1", "--temp", "0"])
    yield opened
    opened.process.kill()
    opened.process.wait()
    os.close(opened.descriptor)


def test_on_a_terminal_lines_are_edited_and_ctrl_c_stops_only_the_reply(terminal):
    terminal.read_until("> ")
    terminal.type("ay counté\x7f\x01s\n")
    terminal.read_until("one two three four")
    terminal.read_until("> ")
    terminal.type("say forever\n")
    terminal.read_until("zzzz")
    terminal.process.send_signal(signal.SIGINT)
    assert "is full" not in terminal.read_until("> ")
    terminal.type("/clear\n")
    terminal.read_until("/clear")
    terminal.read_until("> ")
    terminal.type("\x10\x10\x10\n")
    terminal.read_until("one two three four")
    terminal.read_until("> ")
    terminal.type("/exit\n")
    assert terminal.process.wait(60) == 0
