"""Run a model on a very large graph without holding a message for every edge at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

_BLOCK = 2**18


@contextmanager
def pass_messages_in_blocks(twin: nn.Module) -> Iterator[None]:
    """Have each layer serve a range of target nodes at a time. A node's result needs only its own edges."""
    layers = {layer: layer.propagate for layer in twin.modules() if isinstance(layer, MessagePassing)}
    try:
        for layer, propagate in layers.items():
            layer.propagate = partial(_in_blocks, layer, propagate)
        yield
    finally:
        for layer, propagate in layers.items():
            layer.propagate = propagate


def _in_blocks(layer: MessagePassing, propagate: Callable[..., Any], index: Any, *args: Any, **kwargs: Any) -> Any:
    if type(index) is not Tensor or index.layout != torch.strided or args or index.size(1) <= 2 * _BLOCK:
        return propagate(index, *args, **kwargs)
    count, target = index.size(1), index[1 if layer.flow == "source_to_target" else 0]
    if any(
        isinstance(v, Tensor) and v.shape[:1] == (count,) and int(index.max()) + 1 >= count for v in kwargs.values()
    ):
        return propagate(index, **kwargs)  # as many nodes as edges: whose rows are those?
    degrees, result = target.bincount(), None
    # Every block gives a row for each node, so one with fewer edges than that would save nothing.
    block = (degrees.cumsum(0) // max(_BLOCK, len(degrees))).int()[target]
    for columns in block.argsort(stable=True).split([*filter(None, block.bincount().tolist())]):
        own = {k: v[columns] if isinstance(v, Tensor) and v.shape[:1] == (count,) else v for k, v in kwargs.items()}
        part = propagate(index.index_select(1, columns), **own)
        if not isinstance(part, Tensor):
            return propagate(index, **kwargs)
        if result is None:
            result = part
        else:
            first, last = (int(end) for end in target[columns].aminmax())
            rows = partial(torch.narrow, dim=layer.node_dim, start=first, length=last - first + 1)
            rows(result).copy_(rows(part))
    return result
