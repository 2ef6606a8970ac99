"""Labelled graphs or nodes, served in batches."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data, Dataset

from edgewise.errors import InputError, ModelError


class Examples(Protocol):
    """`labels` has one row per example. `outputs` gives the model's rows for the examples `ids`."""

    labels: Tensor

    @property
    def nodes(self) -> Tensor | None:
        """Which nodes of the one graph the examples are, or None if they are graphs."""

    def batches(self, ids: Tensor, size: int) -> Sequence[Tensor]: ...

    def outputs(self, model: nn.Module, ids: Tensor) -> Tensor: ...


def examples(graphs: Data | Sequence[Data], device: torch.device, mask: str) -> Examples:
    """The graphs of a collection, or the nodes of one graph that its attribute `mask` selects."""
    if isinstance(graphs, Batch):
        graphs = graphs.to_data_list()
    return _Nodes(graphs, device, mask) if isinstance(graphs, Data) else _Graphs(graphs, device)


class _Graphs:
    """A list is joined once and batches are cut from that. A Dataset may not fit, so it is read by batch."""

    nodes: Tensor | None = None

    def __init__(self, graphs: Sequence[Data], device: torch.device) -> None:
        if len(graphs) == 0:
            raise InputError("There are no graphs.")
        rows, layouts = [], set()
        for number, graph in enumerate(graphs):
            _check(graph, f"Graph {number}")
            rows.append(torch.as_tensor(graph.y).flatten())
            layouts.add((graph.num_node_features, graph.num_edge_features, len(rows[-1])))
            if len(layouts) > 1:
                raise InputError(f"Graph {number} differs from graph 0 in the width of x, edge_attr or y.")
        self.labels = torch.stack(rows).to(device)
        self.graphs, self.device = graphs, device
        self.joined = None if isinstance(graphs, Dataset) else _Union.of(graphs, device)

    def batches(self, ids: Tensor, size: int) -> Sequence[Tensor]:
        return ids.tensor_split(-(-len(ids) // size))  # even sizes: a tiny last batch upsets batch norm

    def outputs(self, model: nn.Module, ids: Tensor) -> Tensor:
        if self.joined is None:
            return _Union.of([self.graphs[index] for index in ids.tolist()], self.device).run(model, len(ids))
        return self.joined.select(ids).run(model, len(ids))


class _Nodes:
    def __init__(self, graph: Data, device: torch.device, mask: str) -> None:
        _check(graph, "The graph")
        if torch.as_tensor(graph.y).shape[:1] != (graph.num_nodes,):
            raise InputError("A single graph needs one row of y per node. For graph labels, pass a list.")
        self.nodes = torch.arange(graph.num_nodes, device=device)
        if mask in graph:
            self.nodes = self.nodes[graph[mask].to(device)]
        if len(self.nodes) == 0:
            raise InputError(f"The graph's {mask} selects no node.")
        self.labels = graph.y.to(device).reshape(graph.num_nodes, -1)[self.nodes]
        self.graph = _Union.of([graph], device)

    def batches(self, ids: Tensor, size: int) -> Sequence[Tensor]:
        return [ids]  # any batch costs a pass over the whole graph

    def outputs(self, model: nn.Module, ids: Tensor) -> Tensor:
        return self.graph.run(model, len(self.graph.x))[self.nodes[ids]]


@dataclass(frozen=True)
class _Union:
    """Graphs laid end to end. `edge_index` counts nodes from the start of each edge's own graph."""

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor | None
    node_counts: Tensor
    edge_counts: Tensor

    @staticmethod
    def of(graphs: Sequence[Data], device: torch.device) -> "_Union":
        edge_attrs = [graph.edge_attr for graph in graphs]
        return _Union(
            torch.cat([graph.x for graph in graphs]).to(device),
            torch.cat([graph.edge_index for graph in graphs], dim=1).to(device),
            None if edge_attrs[0] is None else torch.cat(edge_attrs).to(device),
            torch.tensor([len(graph.x) for graph in graphs], device=device),
            torch.tensor([graph.edge_index.size(1) for graph in graphs], device=device),
        )

    def select(self, ids: Tensor) -> "_Union":
        nodes, edges = _rows(self.node_counts, ids), _rows(self.edge_counts, ids)
        edge_attr = None if self.edge_attr is None else self.edge_attr[edges]
        return _Union(self.x[nodes], self.edge_index[:, edges], edge_attr, self.node_counts[ids], self.edge_counts[ids])

    def run(self, model: nn.Module, rows: int) -> Tensor:
        """The model's output, which must have `rows` rows."""
        edge_index = self.edge_index + _starts(self.node_counts).repeat_interleave(self.edge_counts)
        output = call(model, self.x, edge_index, self.edge_attr, torch.repeat_interleave(self.node_counts))
        if len(output) != rows:
            raise ModelError(
                f"The model gave {len(output)} rows instead of {rows}. A graph-level model takes a list of "
                "graphs, and a node-level model takes one graph."
            )
        return output.reshape(rows, -1)


def call(model: nn.Module, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None, batch: Tensor) -> Tensor:
    """`forward` gets the optional inputs that it names."""
    named, optional = inspect.signature(model.forward).parameters, {"edge_attr": edge_attr, "batch": batch}
    return model(x, edge_index, **{key: value for key, value in optional.items() if key in named})


def _starts(counts: Tensor) -> Tensor:
    return counts.cumsum(0) - counts


def _rows(counts: Tensor, ids: Tensor) -> Tensor:
    """The row numbers of the blocks `ids`, in a table made of blocks with these `counts` of rows."""
    shift = (_starts(counts)[ids] - _starts(counts[ids])).repeat_interleave(counts[ids])
    return shift + torch.arange(len(shift), device=shift.device)


def _check(graph: Data, name: str) -> None:
    for key in ("x", "edge_index", "y"):
        if getattr(graph, key, None) is None:
            raise InputError(f"{name} has no {key}.")
    for key in ("x", "edge_attr"):
        if key in graph and not graph[key].isfinite().all():
            raise InputError(f"{name} has NaN or infinite values in {key}.")
    if ((graph.edge_index < 0) | (graph.edge_index >= len(graph.x))).any():
        raise InputError(f"{name} has {len(graph.x)} nodes, but its edge_index points outside them.")
