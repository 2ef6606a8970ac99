"""Soft edge masks for any layer, by one rule: every reduction over edges is weighted by the mask.

Multiplying messages by a mask, as PyG does, equals deletion only in plain sum layers. Other layers also count
degrees, normalise attention or take maxima, and each of those is one more scatter over `edge_index`. So this
mode follows the columns of `edge_index` through whatever the model does to them (sorting, adding self-loops,
splitting by relation), and replaces each such scatter. It needs no hooks and no knowledge of the layer.
What it misses, the probe catches.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from edgewise.graph.sums import fetch, lookup
from edgewise.masking.notes import Blank, Detached, Origin, Rows, Total, attach, note_on
from edgewise.masking.reductions import Edges, Routes, along
from edgewise.masking.tape import overwrite_
from edgewise.masking.tracking import WATCHED, follow

active: ContextVar["EdgeMask | None"] = ContextVar("active", default=None)

_SCATTERS = ("scatter_add", "index_add", "scatter_reduce", "index_reduce")
_DIVISORS = {"div": 1, "true_divide": 1, "__rdiv__": 0, "reciprocal": 0, "rsqrt": 0, "pow": 0}
"""The position of the operand that each operation divides by."""
_HANDLERS = {
    **dict.fromkeys(_SCATTERS, "_scatter"),
    **dict.fromkeys(_DIVISORS, "_divide"),
    "index_select": "_gather",
    "__getitem__": "_gather",
    "__setitem__": "_assign",
    "bincount": "_count",
    "sparse_coo_tensor": "_sparse",
    "exp": "_exp",
}
_LARGEST_EXPONENT = 30.0


class EdgeMask(TorchFunctionMode):
    """Within this context, computations on `self.edge_index` see column e with weight `mask[e]`."""

    def __init__(self, edge_index: Tensor, mask: Tensor) -> None:
        super().__init__()
        self._no_edge, self._mask = len(mask), F.pad(mask, (0, 1), value=1.0)
        columns = torch.arange(len(mask), device=mask.device)
        self.edge_index = attach(edge_index.clone(), Origin(columns.expand(2, -1)))
        self._routes, self._paused, self._shifted = Routes(), False, False

    def __enter__(self) -> Self:
        self._token = active.set(self)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        active.reset(self._token)

    def mask_of(self, index: Tensor) -> Tensor:
        """The mask of each edge in an `edge_index`, or in one of its rows. Edges that the model made get 1."""
        origin = note_on(index, Origin)
        if origin is None:
            return self._mask.new_ones(index.size(-1))
        return self._mask.index_select(0, origin.edges[0] if index.dim() == 2 else origin.edges)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep following edges but weight nothing, while a registered rule applies the mask itself."""
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        in_place = name.endswith("_") and not name.endswith("__")
        stem = name.removesuffix("_") if in_place else name
        result = None
        if stem in _HANDLERS and args and not self._paused and "out" not in kwargs:
            result = getattr(self, _HANDLERS[stem])(stem, func, args, kwargs)
        if result is None:
            result = func(*args, **kwargs)
        elif in_place:
            note = note_on(result, Total)
            result = attach(overwrite_(args[0], result), note)
        if name in WATCHED:
            follow(name, func, args, kwargs, result, self._no_edge)
        return result

    # Each handler returns the masked result as a new tensor, or None to leave the operation as it is.

    def _scatter(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        call = dict(zip(("input", "dim", "index", "src", "reduce"), args)) | kwargs
        out, index, values = call["input"], call["index"], call.get("src", call.get("source"))
        origin = note_on(index, Origin)
        if origin is None or not out.is_floating_point() or call.get("alpha", 1) != 1:
            return None
        dim = call["dim"] % out.dim()
        line = tuple(slice(None) if axis == dim else 0 for axis in range(index.dim())) if index.dim() > 1 else ...
        if index.numel() == 0 or (index.dim() > 1 and not _repeats_one_line(index, dim, line, values)):
            return None
        origins, blank, detached = origin.edges[line], note_on(out, Blank), note_on(values, Detached)
        mask = self._mask.index_select(0, origins).to(out.dtype)
        edges = Edges(index[line].long(), mask, origins == self._no_edge, out.size(dim), self._routes)
        values = values.movedim(dim, 0) if dim else values
        how = call.get("reduce", "sum")
        if how == "sum" and (blank or call.get("include_self", True)):
            result = edges.sum(values).movedim(0, dim)
            return attach(result, Total(partial(_presence, edges, result.shape, dim))) if blank else out + result
        if not blank or call.get("include_self", True) or how == "prod":
            return None
        if how == "amax" and detached:
            self._shifted = True
            return edges.peak(values).movedim(0, dim)
        return (edges.mean(values) if how == "mean" else edges.extreme(values, how)).movedim(0, dim)

    def _divide(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        """Dividing by a total, as softmax and degree normalisation do, also multiplies by presence."""
        at = _DIVISORS[name]
        if name == "pow" and not (len(args) > 1 and isinstance(args[1], int | float) and args[1] < 0):
            return None
        total = note_on(args[at], Total) if len(args) > at else None
        if total is None or (presence := total.presence()) is None:
            return None
        operands = [*args]
        if at and func.__name__.endswith("_") and isinstance(args[0], Tensor):
            operands[0] = args[0].clone()
        operands[at] = args[at].masked_fill(presence == 0, 1.0)
        return func(*operands, **kwargs) * presence

    def _exp(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        """A deleted edge can lie far above a softmax's peak, and infinity times its mask would be NaN."""
        return args[0].clamp(max=_LARGEST_EXPONENT).exp() if self._shifted else None

    def _gather(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        table, index = args[0], args[-1]
        if kwargs or not note_on(index, Origin) or index.dim() != 1 or not table.is_floating_point():
            return None
        if table.is_sparse or (name == "index_select" and args[1] % table.dim()):
            return None
        index = index.long().contiguous()
        rows = fetch(table, self._routes.shared(lookup(index, len(table))))
        return attach(rows, Rows(table, table._version, index)) if table.dim() > 1 else rows

    def _assign(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        """`matrix[row, col] = value` moves each entry toward the value by its edge's mask."""
        out, key, value = args
        indices = key if isinstance(key, tuple) else (key,)
        if not (out.is_floating_point() and all(note_on(i, Origin) and i.dim() == 1 and len(i) for i in indices)):
            return None
        old = out[key]
        out[key] = old + (value - old) * along(self.mask_of(indices[0]).to(old.dtype), old)
        return out

    def _count(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        if len(args) > 1 or kwargs.get("weights") is not None or not note_on(args[0], Origin):
            return None
        blank = attach(self._mask.new_zeros(len(func(*args, **kwargs))), Blank())
        return self._scatter("index_add", None, (blank, 0, args[0], blank.new_ones(len(args[0]))), {})

    def _sparse(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        if len(args) < 2 or not note_on(args[0], Origin) or not torch.is_floating_point(args[1]):
            return None
        mask = along(self.mask_of(args[0]).to(args[1].dtype), args[1])
        return func(args[0], args[1] * mask, *args[2:], **kwargs)


def _repeats_one_line(index: Tensor, dim: int, line: Any, values: Tensor) -> bool:
    """Whether a scatter's index sends all channels of an edge to the same node."""
    if index.shape != values.shape:
        return False
    others = [axis for axis in range(index.dim()) if axis != dim]
    broadcast = all(index.stride(axis) == 0 or index.size(axis) == 1 for axis in others)
    return broadcast or bool((index.movedim(dim, -1) == index[line]).all())


def _presence(edges: Edges, shape: torch.Size, dim: int) -> Tensor | None:
    presence = edges.presence()
    if presence is None:
        return None
    return presence.view([-1 if axis == dim else 1 for axis in range(len(shape))]).expand(shape)
