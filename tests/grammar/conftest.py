import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def try_grammars(myna):
    """Runs the jobs that try_grammars.cpp describes."""

    def run(jobs):
        tool = myna.parent / "try_grammars"
        output = subprocess.run([tool], input=json.dumps(jobs).encode(), capture_output=True)
        assert output.returncode == 0, output.stderr
        return json.loads(output.stdout)

    return run
