"""llama.cpp's converter for DeepSeek, with one step changed."""

import shutil
import tempfile
from pathlib import Path
from unittest import mock

import converters
import torch
from checkpoint_edits import edit_tensors

VENDOR_NAMES = {"embed_tokens": "embed", "hc_head.hc_": "hc_head_", "attn.norm": "attn.kv_norm"}


def with_vendor_names(tensors):
    for stored in list(tensors):
        name = stored.removeprefix("model.")
        for saved, vendor in VENDOR_NAMES.items():
            name = name.replace(saved, vendor)
        tensors[name] = tensors.pop(stored)


def v4(folder, output):
    """The converter takes only the vendor's names, and only experts in FP4: these stay in F32."""
    converters.use_llama_cpp()
    from conversion.deepseek import DeepseekV4Model

    def write_experts(self, layer, part, key):
        count = self.hparams["n_routed_experts"]
        names = [f"layers.{layer}.ffn.experts.{number}.{part}.weight" for number in range(count)]
        stack = torch.stack([self.model_tensors[name]() for name in names])
        self.gguf_writer.add_tensor(self.format_tensor_name(key, layer), stack.numpy())
        return names

    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.object(DeepseekV4Model, "_write_mxfp4_expert_tensor", write_experts),
    ):
        renamed = shutil.copytree(folder, Path(scratch) / "model")
        edit_tensors(renamed, with_vendor_names)
        converters.convert_with_llama_cpp(renamed, output)


def v2_first_form(folder, output):
    """As files were until April 2025: `attn_kv_b` whole, and the sizes of the widened heads."""
    converters.use_llama_cpp()
    from conversion.deepseek import DeepseekV2Model

    modify, describe = DeepseekV2Model.modify_tensors, DeepseekV2Model.set_gguf_parameters

    def keep_whole(self, tensor, name, layer):
        is_kept = name.endswith("kv_b_proj.weight")
        return (
            [(self.map_tensor_name(name), tensor)] if is_kept else modify(self, tensor, name, layer)
        )

    def describe_widened(self):
        describe(self)
        keys = self.gguf_writer.kv_data[0]
        keys["deepseek2.attention.head_count_kv"] = keys["deepseek2.attention.head_count"]
        for name in ("deepseek2.attention.key_length", "deepseek2.attention.value_length"):
            keys[name] = keys.pop(name + "_mla")

    changes = {"modify_tensors": keep_whole, "set_gguf_parameters": describe_widened}
    with mock.patch.multiple(DeepseekV2Model, **changes):
        converters.convert_with_llama_cpp(folder, output)
