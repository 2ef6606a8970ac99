"""One graph's nodes and edges in an explanation's numbering, and in the user's own words."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from edgewise.errors import InputError
from edgewise.graph import AnyData, Schema
from edgewise.graph.pairing import pair_labels
from edgewise.graph.schema import read

Ids = NDArray[np.int64]


class Wiring:
    """Nodes and edges are numbered type after type, and edges are paired as `explain` pairs them."""

    def __init__(self, graph: AnyData) -> None:
        self.stores = stores = read(graph, "graph")
        self.schema = Schema(tuple(stores.nodes), tuple(stores.edges), {})
        self.starts = np.cumsum([0, *stores.node_counts.values()])
        parts = [
            store["edge_index"].cpu().numpy() + self.starts[[*ends], None]
            for store, ends in zip(stores.edges.values(), self.schema.ends)
        ]
        self.ends: Ids = np.concatenate([np.empty((2, 0), np.int64), *parts], 1)
        self.relation: Ids = np.repeat(np.arange(len(parts)), np.array([*stores.edge_counts.values()], np.int64))
        batch = torch.zeros(int(self.starts[-1]), dtype=torch.long)
        first = pair_labels(torch.from_numpy(self.ends), batch, torch.from_numpy(self.relation), self.schema).numpy()
        self.leads = first == np.arange(len(first))
        """For each column, whether it stands for its edge: the first of two, or the only one."""
        self.one_way = (np.bincount(first)[first] == 1) & (self.ends[0] != self.ends[1])

    def number(self, node_type: str, own: int) -> int:
        return int(self.starts[self.schema.node_types.index(node_type)]) + own

    def types(self, nodes: Iterable[int]) -> list[str]:
        return [self.schema.node_types[kind] for kind in self._kinds(np.fromiter(nodes, np.int64)).tolist()]

    def names(self, nodes: Iterable[int]) -> list[Any]:
        """Each node's entry in `node_names`, or else its number among the nodes of its type."""
        numbers = np.fromiter(nodes, np.int64)
        kinds, lists = self._kinds(numbers), [*map(self._names_of, self.schema.node_types)]
        return [lists[kind][own] for kind, own in zip(kinds.tolist(), (numbers - self.starts[kinds]).tolist())]

    def _kinds(self, nodes: Ids) -> Ids:
        return np.searchsorted(self.starts, nodes, side="right") - 1

    def _names_of(self, node_type: str) -> Any:
        count = self.stores.node_counts[node_type]
        names = self.stores.nodes[node_type].get("node_names", range(count))
        if len(names) != count:
            raise InputError(f"node_names has {len(names)} entries, but there are {count} nodes.")
        return names.tolist() if hasattr(names, "tolist") else names
