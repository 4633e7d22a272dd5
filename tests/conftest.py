"""Fixtures for the tests that drive the built program."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def myna():
    path = Path(os.environ.get("MYNA", ROOT / "build" / "myna")).resolve()
    assert path.exists(), f"{path} is not built: run make"
    return path


@pytest.fixture(scope="session")
def shared():
    path = ROOT.parent / "shared"
    if not path.is_dir():
        pytest.skip("../shared is absent")
    return path


@pytest.fixture(scope="session")
def hub_model(myna):
    """Gives the folder of a published model, or skips where the hub cannot be reached."""

    def pull(name):
        result = subprocess.run([myna, "pull", name], capture_output=True, text=True)
        if result.returncode != 0:
            pytest.skip(f"{name} did not download: {result.stderr.strip()}")
        return Path(result.stdout.strip())

    return pull
