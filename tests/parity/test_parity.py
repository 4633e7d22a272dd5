"""Every architecture against its reference, from both kinds of checkpoint."""

import converters
import pytest
from parity_cases import architectures_with_cases, read_cases, read_real_weights

CASES = [case for name in architectures_with_cases() for case in read_cases(name)]
CONVERSIONS = [pytest.param(c, by, id=f"{c.name}-{by}") for c in CASES for by in c.gguf]
PUBLISHED = [(n, model) for n in architectures_with_cases() for _, model in read_real_weights(n)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_checkpoint(case, verifier):
    assert not verifier.check(case)["fault"]


@pytest.mark.parametrize(("case", "converter"), CONVERSIONS)
def test_gguf(case, converter, verifier):
    if not converters.is_available(converter):
        pytest.skip(converters.NO_LLAMA_CPP)
    assert not verifier.check(case, converter)["fault"]


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "model"), PUBLISHED)
def test_real_weights(architecture, model, verifier, hub_model):
    assert not verifier.check_real_weights(architecture, hub_model(model))["fault"]
