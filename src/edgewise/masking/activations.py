"""The input and the activations of a model's graph layers, as points to differentiate at."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from edgewise.masking.embeddings import graph_layers


@contextmanager
def watch_activations(twin: nn.Module, nodes: int) -> Iterator[list[Tensor]]:
    """Collect, in order, each graph layer's output that has a row per node. The model goes on with a copy."""
    found: list[Tensor] = []

    def collect(layer: nn.Module, args: Any, output: Any) -> Any:
        rows = output[0] if isinstance(output, tuple) else output
        if not isinstance(rows, Tensor) or rows.dim() != 2 or len(rows) != nodes:
            return None
        found.append(rows.detach().requires_grad_())
        return (found[-1].clone(), *output[1:]) if isinstance(output, tuple) else found[-1].clone()

    with ExitStack() as stack:
        for layer in graph_layers(twin).values():
            stack.enter_context(layer.register_forward_hook(collect))
        yield found


@contextmanager
def watch_input(twin: nn.Module, nodes: int) -> Iterator[list[Tensor]]:
    """Collect the first matrix with a row per node that enters a graph layer, and have gradients reach it."""
    found: list[Tensor] = []

    def collect(layer: nn.Module, args: Any, kwargs: Any) -> None:
        rows = args[0] if args else kwargs.get("x")
        if not found and isinstance(rows, Tensor) and rows.is_floating_point() and rows.shape[:-1] == (nodes,):
            found.append(rows.requires_grad_())
            stack.callback(rows.requires_grad_, False)  # it may be a table of the model's own

    with ExitStack() as stack:
        for layer in graph_layers(twin).values():
            stack.enter_context(layer.register_forward_pre_hook(collect, with_kwargs=True))
        yield found
