"""The activations of a model's last graph layer, as a point to differentiate at."""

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
