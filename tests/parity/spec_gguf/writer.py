"""For the architectures that llama.cpp's converter lacks, the scripts of this folder write a GGUF
as the forks that publish them are described to. They share nothing with myna's own conversion."""

import json
from types import SimpleNamespace

import gguf
import numpy
from safetensors.numpy import load_file


class Conversion:
    def __init__(self, folder, prefix=""):
        self.stated = json.loads((folder / "config.json").read_text())
        self.config = SimpleNamespace(**self.stated)
        stored = load_file(folder / "model.safetensors")
        self.stored = {name.removeprefix(prefix): tensor for name, tensor in stored.items()}
        self.tensors = {}

    def move(self, names, source="", target="", change=lambda tensor: tensor):
        """`names` gives each GGUF name its source. A bias goes with its weight."""
        for new, old in names.items():
            for ending, suffix in ((".weight", ".weight"), (".bias", ".bias"), ("", ".weight")):
                if source + old + ending in self.stored:
                    tensor = self.stored.pop(source + old + ending)
                    self.tensors[target + new + suffix] = change(tensor)

    def stack(self, pattern, count):
        return numpy.stack([self.stored.pop(pattern.format(number)) for number in range(count)])

    def write(self, output, architecture, keys):
        assert not self.stored, f"unconverted tensors: {list(self.stored)}"
        writer = gguf.GGUFWriter(output, architecture)
        for key, value in keys.items():
            if isinstance(value, list):
                is_wide = max(value) >= 2**31
                kind = gguf.GGUFValueType.UINT64 if is_wide else None
                writer.add_key_value(f"{architecture}.{key}", value, gguf.GGUFValueType.ARRAY, kind)
            else:
                writer.add_key_value(
                    f"{architecture}.{key}", value, gguf.GGUFValueType.get_type(value)
                )
        for name, tensor in self.tensors.items():
            writer.add_tensor(name, numpy.ascontiguousarray(tensor))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def base_keys(layers, width, ffn_width, heads):
    return {
        "block_count": layers,
        "context_length": 512,
        "embedding_length": width,
        "feed_forward_length": ffn_width,
        "attention.head_count": heads,
    }
