"""What our plain PyTorch readings of published descriptions share. They work on a whole sequence
at once, [tokens, ...], with masks in place of caches."""

import math
from types import SimpleNamespace

import torch


class Reading(torch.nn.Module):
    """Holds tensors under a checkpoint's names. Each layer's output goes through `layers`."""

    def __init__(self, config, layer_count):
        super().__init__()
        self.config = SimpleNamespace(**config)
        self.layers = torch.nn.ModuleList(torch.nn.Identity() for _ in range(layer_count))
        self.tensors = torch.nn.ParameterDict()

    def declare(self, prefix, shapes):
        for name, shape in shapes.items():
            value = torch.ones(shape) if "norm" in name else torch.zeros(shape)
            self.tensors[(prefix + name).replace(".", "/")] = value

    def checkpoint(self):
        return {name.replace("/", "."): tensor.data for name, tensor in self.tensors.items()}

    def under(self, prefix):
        """A function from a name to its tensor, with or without `.weight`."""
        tensors = self.checkpoint()
        return lambda name: tensors.get(f"{prefix}{name}.weight", tensors.get(prefix + name))


def rms(x, eps, weight=1.0):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


def frequencies(base, size):
    return base ** (-torch.arange(0, size, 2) / size)


def yarn_frequencies(base, size, factor, original, rounds=True):
    def pair_turning(times):
        return size / 2 * math.log(original / (2 * math.pi * times)) / math.log(base)

    first, last = pair_turning(32), pair_turning(1)
    if rounds:
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, size - 1)
    slowed = ((torch.arange(size // 2) - first) / (last - first)).clamp(0, 1)
    return frequencies(base, size) * (1 - slowed + slowed / factor)


def visible(count, window=None):
    distance = torch.arange(count)[:, None] - torch.arange(count)
    return (distance >= 0) & (distance < (window or count))
