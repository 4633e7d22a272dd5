"""Every architecture against its reference, from both kinds of checkpoint.

Only the samples run by default. The other cases are slow tests, and the evidence that they passed
is tied to the files' hashes.
"""

import converters
import pytest
from harness import TOLERANCE, case_folder
from parity_cases import architectures_with_cases, read_cases, read_real_weights


def case_parameters(case, *more):
    marks = [] if case.sample else [pytest.mark.slow]
    return pytest.param(case, *more, id="-".join([case.name, *more]), marks=marks)


CASES = [case for name in architectures_with_cases() for case in read_cases(name)]
SAMPLES = [case for case in CASES if case.sample]
CONVERSIONS = [case_parameters(case, converter) for case in CASES for converter in case.gguf]
PUBLISHED = [(n, model) for n in architectures_with_cases() for _, model in read_real_weights(n)]


@pytest.mark.parametrize("case", [case_parameters(case) for case in CASES])
def test_checkpoint(case, verifier):
    assert not verifier.check(case)["fault"]


@pytest.mark.parametrize(("case", "converter"), CONVERSIONS)
def test_gguf(case, converter, verifier):
    if not converters.is_available(converter):
        pytest.skip(converters.NO_LLAMA_CPP)
    assert not verifier.check(case, converter)["fault"]


@pytest.mark.parametrize("case", SAMPLES, ids=lambda case: case.name)
def test_own_conversion(case, verifier, run_myna, tmp_path):
    folder, gguf = case_folder(case), tmp_path / "model.gguf"
    run_myna("convert", folder / "model", "--type", "F32", "-t", "1", "-o", gguf)
    replay = (folder / "recording", "--max-error", TOLERANCE)
    assert not verifier.replay(case.architecture, gguf, *replay)["fault"]


@pytest.mark.slow
@pytest.mark.parametrize("case", SAMPLES, ids=lambda case: case.name)
def test_no_view_cuts_through_quantized_blocks(case, verifier, run_myna, tmp_path):
    folder, gguf = case_folder(case), tmp_path / "model.gguf"
    run_myna("convert", folder / "model", "--type", "Q8_0", "-t", "1", "-o", gguf)
    assert not verifier.replay(case.architecture, gguf, folder / "recording")["fault"]


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "model"), PUBLISHED)
def test_real_weights(architecture, model, verifier, hub_model):
    assert not verifier.check_real_weights(architecture, hub_model(model))["fault"]
