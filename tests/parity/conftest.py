import shutil
import subprocess

import pytest
from harness import Verifier, case_folder
from parity_cases import read_cases


@pytest.fixture(scope="session")
def verifier(myna):
    return Verifier(myna, "--device", "cpu")


@pytest.fixture
def checkpoint(tmp_path):
    """Gives a copy of a case's checkpoint to change, with its recording beside it."""

    def copy(architecture, name):
        case = next(case for case in read_cases(architecture) if case.name == name)
        shutil.copy(case_folder(case) / "recording", tmp_path)
        return shutil.copytree(case_folder(case) / "model", tmp_path / "model")

    return copy


@pytest.fixture
def llama(checkpoint):
    return checkpoint("llama", "LlamaForCausalLM-base")


@pytest.fixture(scope="session")
def run_myna(myna):
    """Gives all that the command printed, having checked its exit status."""

    def run(*arguments, status=0, **options):
        result = subprocess.run([myna, *arguments], capture_output=True, text=True, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
