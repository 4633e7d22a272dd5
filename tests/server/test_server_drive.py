"""A mixture of experts under a memory limit of a third of its file."""

import errno
import itertools
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from injection import Injector
from safetensors.numpy import save_file
from server_models import attention_shapes, random_weights, write_model

WIDTH, HIDDEN, EXPERTS = 256, 1024, 80
PROMPT = "The tide comes in twice a day, and this prompt reaches most of the experts."


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive") / "mixture"
    weights = random_weights(WIDTH, 2 * [attention_shapes(WIDTH, False)], 1)
    weights = {name: w.astype(np.float16) for name, w in weights.items() if ".mlp." not in name}
    shape = {"num_local_experts": EXPERTS, "num_experts_per_tok": 2, "intermediate_size": HIDDEN}
    write_model(
        folder, weights, architectures=["MixtralForCausalLM"], model_type="mixtral", **shape
    )
    # Each matrix is another stretch of these.
    noise = np.random.default_rng(2).normal(0, 0.1, 2 * WIDTH * HIDDEN).astype(np.float16)
    starts = itertools.count(0, 101)

    def matrix(rows, columns):
        return noise[next(starts) :][: rows * columns].reshape(rows, columns)

    for layer in range(2):
        block = f"model.layers.{layer}.block_sparse_moe"
        weights[f"{block}.gate.weight"] = matrix(EXPERTS, WIDTH)
        for expert in range(EXPERTS):
            weights[f"{block}.experts.{expert}.w1.weight"] = matrix(HIDDEN, WIDTH)
            weights[f"{block}.experts.{expert}.w3.weight"] = matrix(HIDDEN, WIDTH)
            weights[f"{block}.experts.{expert}.w2.weight"] = matrix(WIDTH, HIDDEN)
    save_file(weights, folder / "model.safetensors")
    yield folder
    for path in [folder / "model.safetensors", *folder.parent.glob("*.gguf")]:
        path.unlink()


def serve(start, model, *flags, **options):
    return start("--device", "cpu", "--cache-ram", 0, *flags, model=model, **options)


def third_of(folder):
    return (folder / "model.safetensors").stat().st_size // 3


@pytest.mark.parametrize("form", ["safetensors", "split GGUF"])
def test_it_stays_under_the_limit_and_gives_the_same_bits(myna, start, mixture, form):
    model = mixture
    if form == "split GGUF":
        words = [
            myna,
            "convert",
            mixture,
            "-o",
            mixture.parent / "m.gguf",
            "--split-max-tensors",
            "7",
        ]
        subprocess.run(words, check=True, capture_output=True)
        (model,) = mixture.parent.glob("m-00001-of-*.gguf")
    expected = serve(start, model).probe(prompt=PROMPT)
    server = serve(start, model, "--memory-limit", f"{third_of(mixture)}B")
    assert server.probe(prompt=PROMPT) == expected
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10 < third_of(mixture)
    server.stop()
    assert int(re.search(r"(\d+) MiB read", server.log)[1]) << 20 > third_of(mixture)


def test_a_read_error_fails_the_request_and_not_the_server(start, mixture, tmp_path):
    faults = Injector("failing_reads.cc", tmp_path)
    limit = ["--memory-limit", f"{third_of(mixture)}B"]
    server = serve(start, mixture, *limit, variables=faults.variables)
    expected = server.probe(prompt=PROMPT)
    body = {"prompt": PROMPT, "n_predict": 1}
    replies = list(faults.each_in_turn(lambda: server.send("/completion", body), [errno.EIO, 0], 3))
    # A read that was only a guess may fail unnoticed.
    failures = [reply for reply in replies if reply.status != 200]
    faults.reset([errno.EIO, 1])
    failures.append(server.send("/completion", body))
    faults.reset([0, 0])
    assert all(reply.status == 500 and "Input/output error" in reply.text for reply in failures)
    assert server.probe(prompt=PROMPT) == expected
