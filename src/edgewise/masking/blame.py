"""Find the layer at which a masked pass departs from real deletion."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from edgewise.errors import ModelError


@dataclass
class _Visit:
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor] | None = None


def first_difference(model: nn.Module, deleted: Callable[[], object], masked: Callable[[], object]) -> str:
    """Name the first layer whose inputs agree in the two passes and whose outputs do not."""
    layers = dict(model.named_modules())
    scripts = [name for name, layer in layers.items() if isinstance(layer, torch.jit.ScriptModule)]
    if scripts:
        return f"{_describe(scripts[0], layers)}, which is TorchScript"
    resized = ""  # a pooling layer that keeps other nodes, or merely a layer with a row of output per edge
    for one, other in zip(_visits(layers, deleted), _visits(layers, masked)):
        if other.outputs is None or one.outputs is None or one.name != other.name:
            return _describe(other.name, layers)
        if _differ(one.inputs, other.inputs):
            continue
        if _differ(one.outputs, other.outputs):
            return _describe(one.name or resized, layers)
        if _first_shape(one.inputs) == _first_shape(other.inputs) and not resized:
            resized = one.name if _first_shape(one.outputs) != _first_shape(other.outputs) else ""
    return _describe(resized, layers)


def _first_shape(tensors: list[Tensor]) -> list[torch.Size]:
    return [tensor.shape for tensor in tensors[:1]]


def _visits(layers: dict[str, nn.Module], run: Callable[[], object]) -> list[_Visit]:
    """The layers' calls in the order that they end. After an error, the open calls follow, innermost first."""
    running: list[_Visit] = []
    ended: list[_Visit] = []

    def enter(name: str, layer: nn.Module, args: Any) -> None:
        running.append(_Visit(name, _floats(args)))

    def leave(layer: nn.Module, args: Any, output: Any) -> None:
        running[-1].outputs = _floats(output)
        ended.append(running.pop())

    with ExitStack() as stack, suppress(ModelError):
        for name, layer in layers.items():
            stack.enter_context(layer.register_forward_pre_hook(partial(enter, name)))
            stack.enter_context(layer.register_forward_hook(leave))
        run()
    return ended + running[::-1]


def _floats(value: Any) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value.detach().clone()] if value.is_floating_point() and value.layout == torch.strided else []
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [tensor for item in items for tensor in _floats(item)]


def _differ(ones: list[Tensor], others: list[Tensor]) -> bool:
    """Tensors with a row per edge differ in shape between the passes, and say nothing."""
    return any(a.shape == b.shape and not torch.allclose(a, b, 1e-4, 1e-5) for a, b in zip(ones, others))


def _describe(name: str, layers: dict[str, nn.Module]) -> str:
    """A part of a message-passing layer, such as its aggregation, goes by the name of that layer."""
    parts = name.split(".")
    outer = (".".join(parts[:length]) for length in range(1, len(parts)))
    name = next((prefix for prefix in outer if isinstance(layers[prefix], MessagePassing)), name)
    kind = getattr(layers[name], "original_name", type(layers[name]).__name__)
    return f"layer {name!r} ({kind})" if name else f"the forward method of {kind}"
