"""Checkpoints that PyTorch itself saved."""

import numpy as np
import pytest
from small_checkpoints import gguf_tensors, random_weights, write_checkpoint


@pytest.mark.parametrize(
    "options", [{}, {"pickle_protocol": 5}, {"_use_new_zipfile_serialization": False}]
)
def test_a_pickled_state_loads_like_safetensors(shop, options):
    import torch

    weights = random_weights()
    state = {name: torch.from_numpy(array) for name, array in weights.items()}
    layer = "model.layers.0.mlp."
    joined = torch.cat([state[f"{layer}gate_proj.weight"], state[f"{layer}up_proj.weight"]], 1)
    state[f"{layer}gate_proj.weight"], state[f"{layer}up_proj.weight"] = joined.chunk(2, 1)
    state[f"{layer}down_proj.weight"] = state[f"{layer}down_proj.weight"].T.contiguous().T
    state["lm_head.weight"] = torch.nn.Parameter(state["lm_head.weight"].bfloat16())
    weights["lm_head.weight"] = state["lm_head.weight"].detach().float().numpy()
    model = write_checkpoint(shop.folder / "m", weights)
    expected = gguf_tensors(shop.convert(model, "safe.gguf"))
    (model / "model.safetensors").unlink()
    torch.save({"model": state, "step": 3}, model / "pytorch_model.bin", **options)
    loaded = gguf_tensors(shop.convert(model, "pickled.gguf"))
    for name, values in expected.items():
        np.testing.assert_array_equal(loaded[name], values, name)
