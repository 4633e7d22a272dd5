import subprocess

import pytest
from server_models import write_models


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_models(folder)
    return folder


@pytest.fixture(scope="session")
def call(myna):
    """Runs a command, which must end with the given status."""

    def run(*words, text="", status=0):
        command = [str(word) for word in (myna, *words)]
        result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
        assert result.returncode == status, result.stderr
        return result

    return run
