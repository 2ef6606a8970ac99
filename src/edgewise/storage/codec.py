"""Nested Python values as JSON, with all their tensors joined into one flat tensor per dtype.

A safetensors entry per tensor would make a header of many megabytes for a table of molecules.
"""

import json
from collections import Counter, defaultdict
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

Section = dict[str, Tensor]
"""The UTF-8 bytes of the JSON under "json", and the flat tensors under the names of their dtypes."""

_LAYOUTS = {str(layout): layout for layout in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)}
_LARGE, _MOSTLY_ZERO = 2**16, 0.1  # bags of words, above all


class Encoder:
    """Turns values into JSON values. Whatever JSON lacks becomes an object whose one key names its kind."""

    def __init__(self) -> None:
        self.pieces: dict[str, list[Tensor]] = defaultdict(list)
        self.sizes: Counter[str] = Counter()

    def __call__(self, value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case Tensor():
                return self._tensor(value.detach().cpu())
            case np.generic():
                return self(value.item())
            case np.ndarray() if value.dtype.kind in "biuf":
                return {"array": self._tensor(torch.from_numpy(value.copy()))}
            case np.ndarray():
                return {"objects": self(value.tolist())}
            case list():
                return [*map(self, value)]
            case tuple():
                return {"tuple": [*map(self, value)]}
            case dict():
                return {"dict": [[self(key), self(item)] for key, item in value.items()]}
        raise TypeError(f"a {type(value).__name__}")

    def _tensor(self, value: Tensor) -> dict[str, Any]:
        shape = [*value.shape]
        if value.layout != torch.strided:
            if str(value.layout) not in _LAYOUTS:
                raise TypeError(f"a tensor of layout {value.layout}")
            entries = value.to_sparse_coo().coalesce()
            return {"sparse": [str(value.layout), self(entries.indices()), self(entries.values()), shape]}
        flat = value.as_subclass(Tensor).reshape(-1)
        if len(flat) > _LARGE and value.is_floating_point() and flat.count_nonzero() < _MOSTLY_ZERO * len(flat):
            places = flat.nonzero().view(-1)
            return {"nonzero": [self(places), self(flat[places]), shape]}
        dtype = str(value.dtype).removeprefix("torch.")
        self.pieces[dtype].append(flat)
        self.sizes[dtype] += len(flat)
        return {"tensor": [dtype, self.sizes[dtype] - len(flat), shape]}

    def section(self, encoded: Any) -> Section:
        """`encoded`, and the tensors that it refers to."""
        text = bytearray(json.dumps(encoded, separators=(",", ":")).encode())
        return {"json": torch.frombuffer(text, dtype=torch.uint8)} | {k: torch.cat(v) for k, v in self.pieces.items()}


def decode(section: Section) -> Any:
    """The values that were encoded. They share no memory with `section`, which may be mapped from a file."""

    def restore(tagged: dict[str, Any]) -> Any:
        match [*tagged.items()]:
            case [("tensor", [dtype, start, shape])]:
                return section[dtype][start : start + prod(shape)].view(shape).clone()
            case [("nonzero", [places, values, shape])]:
                return values.new_zeros(prod(shape)).index_copy_(0, places, values).view(shape)
            case [("sparse", [layout, indices, values, shape])]:
                matrix = torch.sparse_coo_tensor(indices, values, shape, check_invariants=True)
                return matrix.coalesce().to_sparse(layout=_LAYOUTS[layout])
            case [("array", tensor)]:
                return tensor.numpy()
            case [("objects", items)]:
                return np.array(items, dtype=object)
            case [("tuple", items)]:
                return tuple(items)
            case [("dict", items)]:
                return dict(items)
        raise ValueError(f"unknown kind of value {[*tagged]}")

    return json.loads(section["json"].numpy().tobytes(), object_hook=restore)
