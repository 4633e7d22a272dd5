"""Quantized Hugging Face checkpoints. Each scheme gives its tensors and the matrix they mean."""

import json

import numpy as np
import pytest
from small_checkpoints import E8m0, Fp8, gguf_tensors, gguf_types, random_weights, write_checkpoint

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
GROUP = 64


def from_e4m3(codes):
    exponent, mantissa = codes.astype(int) >> 3 & 15, codes & 7
    size = np.where(exponent == 0, mantissa * 2.0**-9, (8 + mantissa) * 2.0 ** (exponent - 10))
    return np.where(codes >= 128, -size, size)


def in_words(codes, bits, axis, order=None):
    """Packs along an axis, the first code in the lowest bits."""
    moved = np.moveaxis(codes, axis, -1)
    fields = moved.reshape(*moved.shape[:-1], -1, 8)[..., order or slice(None)]
    stream = (fields[..., None] >> np.arange(bits) & 1).reshape(*moved.shape[:-1], -1)
    words = np.packbits(stream, -1, "little").copy().view(np.int32)
    return np.moveaxis(words, -1, axis)


def in_bytes(codes):
    return (codes[:, ::2] | codes[:, 1::2] << 4).astype(np.uint8)


def spread(grid, shape, rows, columns):
    return grid.repeat(rows, 0).repeat(columns, 1)[: shape[0], : shape[1]]


def grouped(random, shape, bits=4, symmetric=False, shuffled=False):
    codes = random.integers(0, 1 << bits, shape)
    grid = (shape[0], shape[1] // GROUP)
    scales = (random.uniform(0.1, 0.2, grid) / (1 << bits)).astype(np.float16)
    zeros = np.full(grid, 1 << bits - 1) if symmetric else random.integers(1, 1 << bits, grid)
    groups = np.arange(shape[1], dtype=np.int32) // GROUP
    groups = random.permutation(groups) if shuffled else groups
    return (
        codes,
        scales,
        zeros,
        groups,
        scales[:, groups].astype(float) * (codes - zeros[:, groups]),
    )


def gptq(random, shape, bits=4, less=1, **options):
    codes, scales, zeros, groups, matrix = grouped(random, shape, bits, **options)
    words = {"qweight": in_words(codes.T, bits, 0), "qzeros": in_words(zeros.T - less, bits, 1)}
    return words | {"scales": scales.T, "g_idx": groups}, matrix


def awq(random, shape):
    codes, scales, zeros, _, matrix = grouped(random, shape)
    order = [0, 2, 4, 6, 1, 3, 5, 7]
    words = {"qweight": in_words(codes.T, 4, 1, order), "qzeros": in_words(zeros.T, 4, 1, order)}
    return words | {"scales": scales.T}, matrix


def packed_integers(random, shape, bits=4, **options):
    codes, scales, zeros, groups, matrix = grouped(random, shape, bits, **options)
    tensors = {"weight_packed": in_words(codes, bits, 1), "weight_scale": scales}
    if not options.get("symmetric"):
        tensors |= {"weight_zero_point": in_words(zeros, bits, 0), "weight_g_idx": groups}
    return tensors | {"weight_shape": np.array(shape)}, matrix


def scaled_bytes(random, shape, block, name="weight_scale", integers=False):
    codes = (random.integers(0, 127, shape) | random.integers(0, 2, shape) << 7).astype(np.uint8)
    stored = codes.view(np.int8 if integers else Fp8)
    grid = random.uniform(3e-4, 6e-4, [-(-n // b) for n, b in zip(shape, block, strict=True)])
    matrix = (stored if integers else from_e4m3(codes)) * spread(grid, shape, *block)
    scales = grid.astype(np.float32).reshape(() if grid.size == 1 else grid.shape)
    return {"weight": stored, name: scales, "input_scale": np.ones((), np.float32)}, matrix


def nvfp4(random, shape, reciprocal=False):
    codes = random.integers(0, 16, shape)
    scales = random.integers(100, 127, (shape[0], shape[1] // 16)).astype(np.uint8)
    matrix = E2M1[codes] * spread(from_e4m3(scales), shape, 1, 16) * 1e-4
    if reciprocal:
        tensors = {"weight_packed": in_bytes(codes), "weight_global_scale": np.float32([1e4])}
    else:
        tensors = {"weight": in_bytes(codes), "weight_scale_2": np.float32(1e-4)}
    return tensors | {"weight_scale": scales.view(Fp8)}, matrix


def mxfp4(random, shape, names=("weight_packed", "weight_scale")):
    codes = random.integers(0, 16, shape)
    scales = random.integers(119, 123, (shape[0], shape[1] // 32))
    matrix = E2M1[codes] * spread(2.0 ** (scales - 127), shape, 1, 32)
    packed = in_bytes(codes).reshape(shape[0], *((-1, 16) if names[0] == "_blocks" else (-1,)))
    return dict(zip(names, (packed, scales.astype(np.uint8)), strict=True)), matrix


def signed_fp4(random, shape):
    """As DeepSeek-V4 stores its experts."""
    tensors, matrix = mxfp4(random, shape, ("weight", "scale"))
    return {"weight": tensors["weight"].view(np.int8), "scale": tensors["scale"].view(E8m0)}, matrix


def level_table(random, shape, nested=False):
    codes, levels = random.integers(0, 16, shape), np.linspace(-1, 1, 16, dtype=np.float32) ** 3
    settings = {"shape": shape, "blocksize": 128}
    scales = random.uniform(0.1, 0.2, codes.size // 128).astype(np.float32)
    tensors = {"absmax": scales, "quant_map": levels}
    if nested:
        inner, table = random.integers(0, 256, len(scales)), np.float32(random.uniform(-1, 1, 256))
        tensors |= {"absmax": np.uint8(inner), "nested_quant_map": table}
        tensors["nested_absmax"] = scales[::32]
        settings |= {"nested_blocksize": 32, "nested_offset": 0.25}
        scales = table[inner] * scales[::32].repeat(32) + 0.25
    tensors["quant_state.bitsandbytes__nf4"] = np.frombuffer(json.dumps(settings).encode(), "u1")
    stored = {"weight": in_bytes(codes.reshape(-1, 2)[:, ::-1])}
    stored |= {f"weight.{name}": array for name, array in tensors.items()}
    return stored, levels[codes] * scales.repeat(128).reshape(shape)


def row_maxima(random, shape):
    codes, maxima = random.integers(-127, 128, shape), random.uniform(0.1, 0.2, shape[0])
    tensors = {"weight": np.int8(codes), "SCB": np.float32(maxima), "weight_format": np.uint8(0)}
    return tensors, codes * maxima[:, None] / 127


def ternary(random, shape, scale=32):
    codes = random.integers(0, 3, shape)
    packed = sum(part << 2 * i for i, part in enumerate(np.split(codes, 4))).astype(np.uint8)
    return {"weight": packed, "weight_scale": np.float32([scale])}, (codes - 1) / 32


WHOLE = 1 << 12
SCHEMES = {
    "gptq": (gptq, {}, "Q4_1", {}),
    "gptq symmetric": (gptq, {"symmetric": True}, "Q4_0", {}),
    "gptq v2": (gptq, {"less": 0}, "Q4_1", {"checkpoint_format": "gptq_v2"}),
    "gptq by activation order": (gptq, {"shuffled": True}, "F16", {}),
    "gptq 2 bits": (gptq, {"bits": 2}, "Q4_1", {}),
    "gptq 3 bits": (gptq, {"bits": 3}, "Q4_1", {}),
    "gptq 8 bits": (gptq, {"bits": 8, "symmetric": True}, "Q8_0", {}),
    "awq": (awq, {}, "Q4_1", {"quant_method": "awq", "version": "GEMM"}),
    "int4": (packed_integers, {"symmetric": True}, "Q4_0", {}),
    "int4 with zero points": (packed_integers, {}, "Q4_1", {}),
    "int8 shuffled": (packed_integers, {"bits": 8, "shuffled": True}, "F16", {}),
    "fp8 blocks": (
        scaled_bytes,
        {"block": (48, 160), "name": "weight_scale_inv"},
        "F16",
        {"weight_block_size": [48, 160]},
    ),
    "fp8 whole": (scaled_bytes, {"block": (WHOLE, WHOLE)}, "F16", {}),
    "int8 rows": (scaled_bytes, {"block": (1, WHOLE), "integers": True}, "F16", {}),
    "nvfp4 modelopt": (nvfp4, {}, "NVFP4", {}),
    "nvfp4 compressed": (nvfp4, {"reciprocal": True}, "NVFP4", {}),
    "mxfp4 compressed": (mxfp4, {}, "MXFP4", {}),
    "mxfp4 blocks": (mxfp4, {"names": ("_blocks", "_scales")}, "MXFP4", {}),
    "mxfp4 in signed bytes": (signed_fp4, {}, "MXFP4", {}),
    "nf4": (level_table, {}, "F16", {}),
    "nf4 with quantized scales": (level_table, {"nested": True}, "F16", {}),
    "int8 by row maxima": (row_maxima, {}, "F16", {}),
    "bitnet": (ternary, {}, "TQ2_0", {}),
    "bitnet that multiplies": (
        ternary,
        {"scale": 1 / 32},
        "TQ2_0",
        {"linear_class": "autobitlinear"},
    ),
}


def packed_and_plain(scheme, **options):
    random, packed, plain = np.random.default_rng(1), {}, {}
    for name, array in random_weights().items():
        if "_proj" not in name:
            packed[name] = plain[name] = array
            continue
        tensors, matrix = scheme(random, array.shape, **options)
        module = name.removesuffix(".weight")
        packed |= {module + ("" if k[0] == "_" else ".") + k: v for k, v in tensors.items()}
        plain[name] = matrix.astype(np.float32)
    return packed, plain


@pytest.mark.parametrize("name", SCHEMES)
def test_a_scheme_loads_as_its_matrices(shop, name):
    scheme, options, kind, config = SCHEMES[name]
    packed, plain = packed_and_plain(scheme, **options)
    model = write_checkpoint(shop.folder / "packed", packed, quantization_config=config)
    kept = shop.convert(model, "kept.gguf")
    assert gguf_types(kept)["blk.0.attn_q.weight"] == kind
    tensors = gguf_tensors(kept)
    for own, stored in ("attn_v", "self_attn.v_proj"), ("ffn_down", "mlp.down_proj"):
        values = tensors[f"blk.0.{own}.weight"] * tensors.get(f"blk.0.{own}.scale", 1)
        expected = plain[f"model.layers.0.{stored}.weight"]
        np.testing.assert_allclose(values, expected, atol=abs(expected).max() / 1000)


@pytest.mark.parametrize("scheme", [awq, nvfp4])
def test_a_packed_checkpoint_runs_as_it_is(shop, scheme):
    packed, plain = packed_and_plain(scheme)
    model = write_checkpoint(shop.folder / "packed", packed)
    assert shop.divergence(model, write_checkpoint(shop.folder / "plain", plain)) < 3e-3


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("scales", lambda t: None, "scales is missing"),
        ("scales", lambda t: t[:3], "zero points have the shape"),
        ("qweight", lambda t: t.astype(np.float32), "codes cannot be of type F32"),
        ("qzeros", lambda t: t[:, :20], "codes of 2, 4 or 8 bits"),
        ("g_idx", lambda t: t + 1, "not among its 4 groups"),
    ],
)
def test_inconsistent_parts_are_named(shop, part, change, message):
    packed = packed_and_plain(gptq)[0]
    name = f"model.layers.0.mlp.up_proj.{part}"
    packed[name] = change(packed[name])
    tensors = {key: array for key, array in packed.items() if array is not None}
    error = shop.error("info", write_checkpoint(shop.folder / "m", tensors))
    assert "up_proj.qweight" in error and message in error


def test_an_unknown_layout_is_refused(shop):
    config = {"quant_method": "awq", "version": "gemv"}
    model = write_checkpoint(
        shop.folder / "m", packed_and_plain(awq)[0], quantization_config=config
    )
    assert "layout gemv" in shop.error("info", model)
