"""`mpirun -n 2 myna serve` on this machine, with all of MPI's traffic on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from server_harness import FOREVER, PATIENCE, encode_request

LOOPBACK = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
LOOPBACK += ["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"]


@pytest.fixture
def mpirun(myna):
    if not (myna.parent / "libmyna-mpi.so").exists() or not shutil.which("mpirun"):
        pytest.skip("needs Open MPI")
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *LOOPBACK]


def rank_process(server, rank):
    for children in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
        for child in children.read_text().split():
            variables = Path(f"/proc/{child}/environ").read_bytes().split(b"\0")
            if f"OMPI_COMM_WORLD_RANK={rank}".encode() in variables:
                return int(child)
    pytest.fail(f"there is no rank {rank}")


def end_job(server):
    os.kill(rank_process(server, 0), signal.SIGTERM)
    assert server.process.wait(PATIENCE) == 0, server.log


def replies(server):
    """Of requests at once, which share a prefix; half of them need whole rows of logits."""
    body = {"seed": 3, "n_predict": 12, "ignore_eos": True, "return_tokens": True}
    bodies = [body | {"prompt": "tide " * 30 + "ab" * i, "n_probs": i % 2} for i in range(6)]
    with ThreadPoolExecutor(len(bodies)) as pool:
        answers = list(pool.map(lambda body: server.json("/completion", body), bodies))
    answers.append(server.json("/completion", bodies[0]))
    return [(a["tokens"], a.get("completion_probabilities")) for a in answers]


@pytest.mark.parametrize("model", ["dense", "recurrent"])
def test_two_ranks_give_the_bits_of_one_process(start, mpirun, myna, model, tmp_path):
    flags = ["-c", 2048, "-ub", 32, "--device", "cpu"]
    alone = start(*flags, model=model)
    flags += ["-ts", "1,2", "--cache-dir", tmp_path / "cache"]
    ranks = start(*flags, model=model, program=[*mpirun, "-n", 2, myna, "serve"])
    assert re.findall(r"holds (.*?):", ranks.log) == ["layer 0", "layer 1, the output"]
    assert replies(ranks) == replies(alone)

    body = {"prompt": "ebb " * 60, "temperature": 0, "n_predict": 4, "n_probs": 2}
    expected = alone.json("/completion", body)["completion_probabilities"]
    ranks.json("/completion", body)
    cached = ranks.json("/completion", body)
    end_job(ranks)
    ranks = start(*flags, model=model, program=[*mpirun, "-n", 2, myna, "serve"])
    for answer in [cached, ranks.json("/completion", body)]:
        assert answer["timings"]["cache_n"] >= 192
        assert answer["completion_probabilities"] == expected
    end_job(ranks)


def test_a_dead_rank_ends_the_job_and_frees_its_client(start, mpirun, myna):
    server = start("--device", "cpu", program=[*mpirun, "-n", 2, myna, "serve"])
    with server.connect(encode_request("/completion", FOREVER | {"stream": True})) as client:
        assert client.recv(1)
        os.kill(rank_process(server, 1), signal.SIGKILL)
        while client.recv(1 << 16):
            pass
    assert server.process.wait(PATIENCE) != 0
    assert "rank 1" in server.log


def test_ranks_plan_together_and_refuse_different_models(mpirun, myna, models):
    def plan(*names):
        ranks = [["-n", "1", myna, "plan", models / n, "--json", "-dev", "cpu"] for n in names]
        command = [*mpirun, *ranks[0], ":", *ranks[1]]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    assert len(json.loads(plan("dense", "dense").stdout)["parts"]) == 2
    refused = plan("dense", "recurrent")
    assert refused.returncode != 0 and "rank 1: its model" in refused.stderr
