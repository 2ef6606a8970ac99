"""Wide features that are never copied, for a model whose first use of them is a linear layer.

Neighbourhoods overlap, and each is run many times. With a bag of words, copying and projecting their rows would be
most of every pass. So the whole table is projected once, and the rows are taken from the result.
"""

from collections.abc import Callable
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

_METADATA = frozenset({"size", "dim", "__len__", "is_floating_point", "shape", "ndim", "dtype", "device", "is_sparse"})
_OFTEN_IDLE = frozenset({"to", "float", "contiguous", "dropout"})
_projections = WeakTensorKeyDictionary()
"""By weight, and then by table. The weights are those of a private copy of the model, so nothing outlives a call."""


class Deferred(Tensor):
    """Stands for `table[rows]`. Any use but a linear layer gets the real thing from `copy`."""

    table: Tensor
    rows: Tensor
    copy: Callable[[], Tensor]
    copied: Tensor | None

    @classmethod
    def of(cls, table: Tensor, rows: Tensor, copy: Callable[[], Tensor]) -> Self:
        # Code that PyTorch cannot intercept, such as TorchScript, reads NaN, and the probe sees that.
        self = table.new_full((1, 1), torch.nan).expand(len(rows), table.size(1)).as_subclass(cls)
        self.table, self.rows, self.copy, self.copied = table, rows, copy, None
        return self

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, first = kwargs or {}, args[0] if args else None
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if isinstance(first, cls) and first.copied is None:
            if name in _METADATA:
                with torch._C.DisableTorchFunctionSubclass():
                    return func(*args, **kwargs)
            if name in _OFTEN_IDLE and func(row := first.table[:1].clone(), *args[1:], **kwargs) is row:
                return first
            if func is F.linear and not kwargs and _is_frozen(args[1]):
                return first._linear(*args[1:])
        args, kwargs = tree_map_only(cls, cls._real, (args, kwargs))
        return func(*args, **kwargs)

    def _real(self) -> Tensor:
        if self.copied is None:
            self.copied = self.copy()
        return self.copied

    def _linear(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        known = _projections.setdefault(weight, WeakTensorKeyDictionary())
        if self.table not in known:
            known[self.table] = F.linear(self.table, weight)
        rows = known[self.table].index_select(0, self.rows)
        return rows if bias is None else rows.add_(bias)


def _is_frozen(weight: object) -> bool:
    """A trainable weight is the caller's own, and a projection that refers back to its table would never be freed."""
    return isinstance(weight, nn.Parameter) and not weight.requires_grad
