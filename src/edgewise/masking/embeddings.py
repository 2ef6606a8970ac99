"""Find the node embeddings inside a model."""

import inspect
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import MessagePassing

from edgewise.graph import AnyData
from edgewise.graph.schema import NODE


@contextmanager
def watch_layers(twin: nn.Module, data: AnyData) -> Iterator[dict[tuple[str, str], Tensor]]:
    """Collect what each graph layer returns during a pass on `data`, by (call, node type)."""
    found: dict[tuple[str, str], Tensor] = {}
    calls: Counter[str] = Counter()
    typed = isinstance(data, HeteroData)
    sizes = {kind: store.num_nodes for kind, store in (data.node_items() if typed else [(NODE, data)])}
    targets = {id(v): kind[2] for kind, store in data.edge_items() for v in store.values()} if typed else {}

    def collect(name: str, layer: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        calls[name] += 1
        output = output[0] if isinstance(output, tuple) else output
        if not isinstance(output, dict):
            output = {next((targets[id(v)] for v in (*args, *kwargs.values()) if id(v) in targets), NODE): output}
        for kind, rows in output.items():
            if isinstance(rows, Tensor) and rows.dim() > 1 and rows.shape[:-1].numel() == sizes.get(kind):
                found[f"{name}/{calls[name]}", kind] = rows.flatten(0, -2).clone()

    with ExitStack() as stack:
        for name, layer in graph_layers(twin).items():
            stack.enter_context(layer.register_forward_hook(partial(collect, name), with_kwargs=True))
        yield found


def graph_layers(model: nn.Module) -> dict[str, nn.Module]:
    """PyG's message-passing layers; in a model without any, the layers that take an adjacency."""
    layers = {k: v for k, v in model.named_modules() if not isinstance(v, torch.jit.ScriptModule)}
    return {k: v for k, v in layers.items() if isinstance(v, MessagePassing) and v.explain is not False} or {
        name: layer
        for name, layer in layers.items()
        if name and {"edge_index", "adj", "adj_t"} & inspect.signature(layer.forward).parameters.keys()
    }
