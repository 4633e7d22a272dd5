"""`--lora`, against checkpoints into which NumPy has merged the same adapters."""

import json

import gguf
import numpy as np
import pytest
from small_checkpoints import gguf_tensors, random_weights, write_checkpoint, write_safetensors

RANK, ALPHA = 4, 8
MODULES = [
    f"model.layers.1.{name}" for name in ("self_attn.q_proj", "self_attn.k_proj", "mlp.up_proj")
]


def halves(shape, seed):
    random = np.random.default_rng(seed)
    return [
        random.standard_normal(s, np.float32) / 10 for s in ((RANK, shape[1]), (shape[0], RANK))
    ]


def write_peft(folder, tensors, **options):
    folder.mkdir()
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": ALPHA} | options
    (folder / "adapter_config.json").write_text(json.dumps(config))
    named = {f"base_model.model.{name}": array for name, array in tensors.items()}
    write_safetensors(folder / "adapter_model.safetensors", named)
    return folder


def adapt(weights, scale_of=lambda module: ALPHA / RANK):
    """Gives the adapter's tensors, and merges them into `weights`."""
    tensors = {}
    for seed, module in enumerate(MODULES):
        a, b = halves(weights[f"{module}.weight"].shape, seed)
        tensors |= {f"{module}.lora_A.weight": a, f"{module}.lora_B.weight": b}
        weights[f"{module}.weight"] += scale_of(module) * b @ a
    return tensors


def write_gguf_adapter(path, tensors, architecture="llama"):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", ALPHA)
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def assert_merges_to(shop, base, arguments, weights):
    """Without the adapter, each of these pairs diverges by more than 0.01."""
    merged = write_checkpoint(shop.folder / f"merged-{base.name}", weights)
    assert abs(shop.divergence(base, merged, *arguments)) < 1e-5


def test_peft_applies_to_a_folder_and_to_a_gguf(shop, folder, original):
    weights = random_weights(layers=2)
    adapter = write_peft(shop.folder / "a", adapt(weights))
    for base in folder, original:
        assert_merges_to(shop, base, ["--lora", adapter], weights)
    exported = shop.convert(original, "e.gguf", "--lora", adapter / "adapter_model.safetensors")
    assert shop.score(exported) == shop.score(original, "--lora", adapter)


def test_an_adapter_finds_a_language_model_that_is_nested_otherwise(shop):
    weights = random_weights(layers=2)
    nested = {f"language_model.{name}": array.copy() for name, array in weights.items()}
    tensors = {n.replace("model.", "model.language_model."): t for n, t in adapt(weights).items()}
    adapter = write_peft(shop.folder / "a", tensors)
    base = write_checkpoint(shop.folder / "nested", nested)
    assert_merges_to(shop, base, ["--lora", adapter], weights)


def test_a_quantized_base_keeps_the_small_changes(shop, original):
    adapter = write_peft(shop.folder / "a", adapt(random_weights(layers=2)))
    base = shop.convert(original, "q.gguf", "--type", "Q4_0")
    before = gguf_tensors(base)["blk.1.ffn_up.weight"]
    after = gguf_tensors(shop.convert(base, "e.gguf", "--lora-scaled", f"{adapter}:0.1"))
    a, b = halves(before.shape, 2)
    np.testing.assert_allclose(after["blk.1.ffn_up.weight"] - before, 0.2 * b @ a, atol=0.0015)


def test_scales_patterns_and_several_adapters(shop, folder):
    weights = random_weights(layers=2)
    tensors = adapt(weights, lambda module: 0.75 * (2 if "k_proj" in module else ALPHA) / RANK**0.5)
    adapter = write_peft(shop.folder / "a", tensors, use_rslora=True, alpha_pattern={"k_proj": 2})
    assert_merges_to(
        shop, folder, ["--lora", adapter, "--lora-scaled", f"{adapter}:-0.25"], weights
    )


def test_dora_and_whole_tensors(shop, folder, original):
    weights = random_weights(layers=2)
    tensors = adapt(weights)
    for module in MODULES:
        matrix = weights[f"{module}.weight"]
        lengths = tensors[f"{module}.lora_magnitude_vector"] = np.float32(
            1 + np.arange(len(matrix)) % 2
        )
        matrix *= (lengths / np.linalg.norm(matrix, axis=1))[:, None]
    weights["lm_head.weight"] = tensors["lm_head.weight"] = weights["lm_head.weight"][::-1]
    adapter = write_peft(shop.folder / "a", tensors, use_dora=True)
    assert_merges_to(shop, folder, ["--lora", adapter], weights)
    assert "Hugging Face folder" in shop.error("info", original, "--lora", adapter)


@pytest.mark.parametrize("form", ["peft", "gguf"])
def test_an_adapter_of_tied_embeddings_leaves_the_output_alone(shop, form):
    weights = random_weights(tied=True)
    base = write_checkpoint(shop.folder / "tied", weights)
    table = weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    a, b = halves(table.T.shape, 0)
    weights["model.embed_tokens.weight"] = table + ALPHA / RANK * (b @ a).T
    if form == "peft":
        tensors = {
            "model.embed_tokens.lora_embedding_A": a,
            "model.embed_tokens.lora_embedding_B": b,
        }
        adapter = write_peft(shop.folder / "a", tensors)
    else:
        tensors = {"token_embd.weight.lora_a": a.T.copy(), "token_embd.weight.lora_b": b}
        adapter = write_gguf_adapter(shop.folder / "a.gguf", tensors)
    assert_merges_to(shop, base, ["--lora", adapter], weights)


def test_a_gguf_adapter_applies_to_both_kinds(shop, folder, original):
    weights = random_weights(layers=2)
    a, b = halves((256, 256), 0)
    weights["model.layers.0.mlp.up_proj.weight"] += ALPHA / RANK * b @ a
    tensors = {"blk.0.ffn_up.weight.lora_a": a, "blk.0.ffn_up.weight.lora_b": b}
    adapter = write_gguf_adapter(shop.folder / "a.gguf", tensors)
    for base in folder, original:
        assert_merges_to(shop, base, ["--lora", adapter], weights)


def test_an_adapter_that_does_not_fit_is_refused(shop, folder, original):
    a, b = halves((256, 256), 0)

    def peft(name, module, a=a, b=b, **options):
        tensors = {f"{module}.lora_A.weight": a, f"{module}.lora_B.weight": b}
        return write_peft(shop.folder / name, tensors, **options)

    half = {"blk.0.ffn_up.weight.lora_a": a}
    whole = half | {"blk.0.ffn_up.weight.lora_b": b}
    for adapter, message in [
        (peft("layer", "model.layers.7.mlp.up_proj"), "model.layers.7.mlp.up_proj"),
        (peft("shape", MODULES[1]), "a matrix of shape [256, 256], but the model's is [64, 256]"),
        (peft("rank", MODULES[2], a=a[:2]), "do not multiply"),
        (peft("kind", MODULES[2], peft_type="IA3"), "not LORA"),
        (write_gguf_adapter(shop.folder / "half.gguf", half), "lacks the tensor"),
        (write_gguf_adapter(shop.folder / "other.gguf", whole, "gpt2"), "for a gpt2 model"),
        (original, "adapter.type"),
    ]:
        error = shop.error("info", folder, "--lora", adapter)
        assert f"the adapter {adapter}" in error and message in error
    assert "does not use: model.layers.7" in shop.error("info", original, "--lora", "layer")
