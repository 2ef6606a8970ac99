"""The device, and how many edges to run on it at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from edgewise.errors import InputError, ModelError

CPU_CHUNK, GPU_CHUNK = 2**15, 2**18
"""Edges per chunk. On a CPU, larger chunks fall out of the cache and gain nothing."""
_COPIES = 8
"""A rough count of the values that a pass and its gradient hold for each edge and each output of a layer."""


def checked_device(name: str) -> torch.device:
    """The named device, once a number has been there and back."""
    try:
        (probe := torch.zeros(1, device=name)).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = re.split(r"\n|(?<=\.) ", str(error))[0].rstrip(".")
        raise InputError(f"Cannot use the device {name!r}: {cause}. Usual ones are cpu, cuda and cuda:1.") from error
    return probe.device


def chunk_edges_for(model: nn.Module, device: torch.device) -> int:
    """On CUDA, what should fill half of the free memory. A power of two, so that it seldom varies between calls."""
    if device.type != "cuda":
        return CPU_CHUNK
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
    matrices = [weight for weight in model.parameters() if not is_lazy(weight) and weight.dim() == 2]
    per_edge = _COPIES * sum(weight.size(int(weight in tables)) * weight.element_size() for weight in matrices)
    return min(2 ** (max(free // 2 // max(per_edge, 1), 1).bit_length() - 1), GPU_CHUNK)


@contextmanager
def if_it_runs() -> Iterator[None]:
    """Leave the block if the model cannot be run this way. Too little memory says nothing about that."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (ModelError, RuntimeError):
        pass
