"""From the loose tensors that PyG's `Explainer` hands over to a graph, and from a batch back to such a call."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData

from edgewise.core.calling import LINKS
from edgewise.errors import InputError
from edgewise.graph import AnyData, EdgeType
from edgewise.graph.schema import MATRICES

_GRAPH_COUNTS = ("batch_size", "num_graphs")


class Inputs:
    """The arguments of `model(x, edge_index, **kwargs)`."""

    def __init__(self, model: nn.Module, x: Any, edge_index: Any, kwargs: dict[str, Any], per_graph: bool) -> None:
        self.kwargs, self.graph = kwargs, HeteroData() if isinstance(edge_index, dict) else Data()
        first = next(iter(edge_index.values())) if isinstance(edge_index, dict) else edge_index
        if not isinstance(first, Tensor):
            raise InputError(f"edge_index must be a dense or sparse torch.Tensor, not a {type(first).__name__}.")
        self.edges = "edge_index" if first.layout == torch.strided and not first.is_floating_point() else MATRICES[0]
        self.keys = {name: name.removesuffix("_dict") for name, value in kwargs.items() if self._is_attribute(value)}
        if not per_graph:  # edgewise's own `batch` numbers crops, and the model must still see the caller's graphs
            self.keys |= {name: "given_batch" for name, key in self.keys.items() if key == "batch"}
        for key, value in [("x", x), (self.edges, edge_index), *((key, kwargs[n]) for n, key in self.keys.items())]:
            if isinstance(value, dict):
                self.graph.set_value_dict(key, value)
            else:
                self.graph[key] = value
        for store in self.graph.node_stores:
            if "x" not in store and "batch" in store:
                store.num_nodes = len(store.batch)
        if per_graph and not isinstance(model, torch.jit.ScriptModule):  # lets many copies of one graph share a pass
            takes = inspect.signature(model.forward).parameters
            self.keys |= {name: "batch" for name in ("batch", "batch_dict") if name in takes and name not in kwargs}

    def _is_attribute(self, value: object) -> bool:
        return isinstance(value, dict if isinstance(self.graph, HeteroData) else Tensor)

    def links(self, kind: Any) -> Tensor:
        """A row per link."""
        links = self.kwargs.get(LINKS, self.kwargs.get(f"{LINKS}_dict"))
        links = links.get(kind) if isinstance(links, dict) else links
        if not isinstance(links, Tensor) or links.shape[:1] != (2,):
            raise InputError(f"At edge level, pass the links to the explainer as {LINKS}=, a tensor [2, links].")
        return links.reshape(2, -1).T.cpu()

    def call(self, model: nn.Module, data: AnyData, kind: str | EdgeType | None) -> Any:
        """Call the model as PyG would, with this batch's attributes in place of the given ones."""

        def current(key: str) -> Any:
            return data.collect(key, allow_empty=True) if isinstance(data, HeteroData) else data.stores[0].get(key)

        kwargs = self.kwargs | {name: data.num_graphs for name in _GRAPH_COUNTS if name in self.kwargs}
        kwargs |= {name: value for name, key in self.keys.items() if (value := current(key)) is not None}
        if isinstance(kind, tuple) and isinstance(kwargs.get(LINKS), Tensor):
            kwargs[LINKS] = data[kind][LINKS]
        return model(current("x"), current(self.edges), **kwargs)
