"""Models that are published with packed weights, against transformers on the same numbers."""

import shutil

import numpy as np
from checkpoint_edits import edit_config, edit_tensors

FP4_MAGNITUDES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
FP4 = np.concatenate([FP4_MAGNITUDES, -FP4_MAGNITUDES])


def check_packed(folder, pack, quantization, verifier, run_myna):
    """`pack` gives, for a tensor that it packs, plain values and the tensors that store them."""
    import record_reference

    packed = {}

    def round_weights(tensors):
        for name, tensor in tensors.items():
            tensors[name], stored = pack(name, tensor) or (tensor, {name: tensor})
            packed.update(stored)

    def store_packed(tensors):
        assert tensors.keys() != packed.keys()
        tensors.clear()
        tensors.update(packed)

    edit_tensors(folder, round_weights)
    record_reference.record(folder, folder.parent / "recording")
    copy = shutil.copytree(folder, folder.parent / "packed")
    edit_tensors(copy, store_packed)
    edit_config(copy, {"quantization_config": quantization})
    # As floats, since the kernels of packed weights round the activations.
    floats = folder.parent / "floats.gguf"
    run_myna("convert", copy, "-o", floats, "--type", "F32", "--allow-requantize", "-t", "1")
    report = verifier.run(floats, "--replay", folder.parent / "recording")
    assert report["passed"] and report["prompt_error"] < 1e-3


def test_gpt_oss_in_mxfp4(checkpoint, verifier, run_myna):
    random = np.random.default_rng(0)

    def pack(name, tensor):
        if not name.endswith(("gate_up_proj", "down_proj")):
            return None
        experts, inputs, outputs = tensor.shape
        codes = random.integers(16, size=(experts, outputs, inputs // 32, 32), dtype=np.uint8)
        exponents = random.integers(-5, -3, size=codes.shape[:-1])
        values = (FP4[codes] * 2.0 ** exponents[..., None]).reshape(experts, outputs, inputs)
        return values.swapaxes(1, 2).astype(np.float32, order="C"), {
            f"{name}_blocks": codes[..., ::2] | codes[..., 1::2] << 4,
            f"{name}_scales": (exponents + 127).astype(np.uint8),
        }

    folder = checkpoint("gpt-oss", "GptOssForCausalLM-clamped")
    check_packed(folder, pack, {"quant_method": "mxfp4"}, verifier, run_myna)


def test_bitnet_with_four_rows_in_a_byte(checkpoint, verifier, run_myna):
    def pack(name, tensor):
        if not name.endswith("_proj.weight"):
            return None
        signs = np.clip(np.round(tensor * 8), -1, 1)
        quarters = np.split((signs + 1).astype(np.uint8), 4)
        codes = sum(quarter << 2 * place for place, quarter in enumerate(quarters))
        return signs / 8, {name: codes, f"{name}_scale": np.array([1 / 8], np.float32)}

    quantization = {"quant_method": "bitnet", "linear_class": "autobitlinear"}
    folder = checkpoint("bitnet", "BitNetForCausalLM-base")
    check_packed(folder, pack, quantization, verifier, run_myna)
