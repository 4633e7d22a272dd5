"""Makes a case's small random checkpoint, and records what its reference computes."""

import importlib
import json

import record_reference
import torch
import transformers
from checkpoint_edits import edit_config
from safetensors.torch import save_file

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
FEWEST_EXPERTS = 4

torch.set_num_threads(1)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def disturb(model):
    """Makes every tensor matter: none keeps a default of 0 or 1, and attention is not flat."""
    generator = torch.Generator().manual_seed(0)
    matrices = {id(p) for p in model.parameters() if p.ndim >= 2}
    for name, tensor in model.state_dict(keep_vars=True).items():
        noise = torch.randn(tensor.shape, generator=generator)
        if tensor.dtype in (torch.int32, torch.int64) and tensor.ndim == 2:
            # A table that routes tokens to experts, each at most once.
            order = torch.rand(len(tensor), FEWEST_EXPERTS, generator=generator).argsort()
            tensor.data = order[:, : tensor.shape[1]].to(tensor.dtype).contiguous()
        elif id(tensor) in matrices and "norm" not in name.lower() and "A_log" not in name:
            tensor.data = noise * tensor.shape[-1] ** -0.5
        elif tensor.is_floating_point():
            tensor.data += 0.2 * noise


def save_with_transformers(case, folder):
    options = json.loads(json.dumps(case.options))
    options.get("text_config", options).update(SIZES | options.get("text_config", options))
    exists = hasattr(transformers, case.class_name)
    if case.like and exists and case.class_name.endswith("Model"):
        options["tie_word_embeddings"] = True
    model_class = getattr(transformers, case.class_name if exists else case.like)
    config_class = model_class.config_class
    model = model_class(config_class(**options))
    disturb(model)
    model.to(getattr(torch, case.saved_as)).save_pretrained(folder)
    edit_config(folder, {"architectures": [case.class_name]} | case.then_set, case.then_drop)


def save_reading(case, folder):
    """A reading is a `Model(config)` with `layers`, which maps tokens to logits."""
    config = {"architectures": [case.class_name]} | SIZES | case.options
    model = importlib.import_module(f"readings.{case.reading}").Model(config).eval()
    disturb(model)
    folder.mkdir()
    tensors = model.checkpoint() if hasattr(model, "checkpoint") else model.state_dict()
    save_file({name: t.contiguous() for name, t in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    edit_config(folder, case.then_set, case.then_drop)
    return model


def make(case, folder, recording):
    torch.manual_seed(0)
    reading = save_reading(case, folder) if case.reading else save_with_transformers(case, folder)
    for name, content in case.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
        if name.endswith("_Dense/config.json"):
            layer = torch.nn.Linear(
                content["in_features"], content["out_features"], content["bias"]
            )
            weights = (folder / name).with_name("model.safetensors")
            save_file(layer.state_dict(prefix="linear."), weights)
    if reading:
        record_reference.record_module(reading, (SIZES | case.options)["vocab_size"], recording)
    else:
        record_reference.record(folder, recording)
