import pytest
from small_checkpoints import Workshop, random_weights, write_checkpoint


@pytest.fixture
def shop(myna, tmp_path):
    return Workshop(myna, tmp_path)


@pytest.fixture(scope="session")
def shelf(myna, tmp_path_factory):
    return Workshop(myna, tmp_path_factory.mktemp("shelf"))


@pytest.fixture(scope="session")
def folder(shelf):
    return write_checkpoint(shelf.folder / "small", random_weights(layers=2))


@pytest.fixture(scope="session")
def original(shelf, folder):
    return shelf.convert(folder, "original.gguf")


@pytest.fixture(scope="session")
def importance(shelf, folder):
    return shelf.imatrix(folder, "importance.gguf")
