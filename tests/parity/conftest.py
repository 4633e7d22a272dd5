import pytest
from harness import Verifier


@pytest.fixture(scope="session")
def verifier(myna):
    return Verifier(myna, "--device", "cpu")
