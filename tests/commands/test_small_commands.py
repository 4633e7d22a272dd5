"""`myna bench`, `plan` and `tokenize`."""

import json

import pytest
from server_models import IDS


def test_bench_times_every_combination(call, models):
    flags = ["-p", 8, "-n", 4, "-d", "0,70", "-r", 2, "-t", 1, "-o", "json", "--profile"]
    result = call("bench", "-m", models / "recurrent", *flags)
    rows = json.loads(result.stdout)
    tests = [(row["n_prompt"], row["n_gen"], row["n_depth"]) for row in rows]
    assert tests == [(8, 0, 0), (0, 4, 0), (8, 0, 70), (0, 4, 70)]
    for row in rows:
        speeds = [1e9 * (row["n_prompt"] + row["n_gen"]) / ns for ns in row["samples_ns"]]
        assert len(speeds) == 2 and row["avg_ts"] == pytest.approx(sum(speeds) / 2, rel=1e-3)
    assert "delta_rule" in result.stderr


def test_bench_gives_the_share_of_arithmetic_only_when_asked(call, models, tmp_path):
    def prompt_and_reply(model, *flags):
        flags = ["-p", 8, "-n", 1, "-r", 1, "-t", 1, "--device", "cpu", "-o", "json", *flags]
        return json.loads(call("bench", "-m", model, *flags).stdout)

    assert "arithmetic_share" not in prompt_and_reply(models / "dense")[0]
    call("convert", models / "dense", "--type", "Q8_0", "-o", tmp_path / "q8.gguf")
    prompt, reply = prompt_and_reply(tmp_path / "q8.gguf", "--arithmetic")
    assert reply["arithmetic_share"] is None
    share = prompt["gop_per_second"] / prompt["arithmetic_gop_per_second"]
    assert prompt["arithmetic_share"] == pytest.approx(share, abs=1e-5)
    # Two operations for each weight, but for the table, the output and some of the last layer.
    operations = 1e9 * prompt["gop_per_second"] / prompt["avg_ts"]
    assert 0 < operations < 2 * prompt["model_n_params"]


def test_plan_fits_the_context_to_a_memory_limit(call, models):
    flags = [models / "dense", "-t", 1, "--device", "cpu", "--memory-limit"]
    plan = json.loads(call("plan", *flags, "40M", "--json").stdout)
    assert 39 << 20 < plan["total_bytes"] <= 40 << 20
    assert 1000 < plan["context_length"] < 65536
    started = call("run", *flags, "40M", "-np", 16, "-p", "hi", "-n", 1).stderr
    assert f"a context of {plan['context_length']} tokens" in started
    assert "the memory limit is 1 MiB" in call("run", *flags, "1M", "-p", "hi", status=1).stderr


def test_tokenize_prints_ids_as_llama_tokenize_does(call, models):
    def ids(*flags, **options):
        return json.loads(
            call("tokenize", "-m", models / "dense", "--ids", *flags, **options).stdout
        )

    assert ids("-p", "a\\n<s>") == [IDS["<s>"], 97, 10, IDS["<s>"]]
    assert ids("--stdin", "--no-bos", "--no-parse-special", text="<s>\n") == list(b"<s>\n")
