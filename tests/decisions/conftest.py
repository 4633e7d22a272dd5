"""Tiny decision models, each made once."""

import functools

import pytest
from decision_models import make_model


@pytest.fixture(scope="session")
def decision_model(tmp_path_factory):
    """Takes a name such as "kev.gguf", or "clef" for a folder. Gives its path and reference."""
    folder = tmp_path_factory.mktemp("decisions")
    return functools.cache(lambda name: (folder / name, make_model(folder / name)))
