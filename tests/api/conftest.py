import myna as package
import pytest
from server_models import write_models


@pytest.fixture(scope="session")
def library(myna):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MYNA_LIBRARY", str(myna.parent / "libmyna.so.1"))
        yield myna.parent / "libmyna.so.1"


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api-models")
    write_models(folder)
    return folder


@pytest.fixture(scope="session")
def load(library, tiny_models):
    def load_model(name, **options):
        return package.Model(tiny_models / name, threads=1, **{"context_length": 2048, **options})

    return load_model
