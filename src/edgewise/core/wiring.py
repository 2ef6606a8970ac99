"""An explanation's edges, an undirected one counting once, and its nodes in the user's own words."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from edgewise.errors import InputError
from edgewise.graph import Schema
from edgewise.graph.schema import read

if TYPE_CHECKING:
    from edgewise.core.explanation import Explanation

Ids = NDArray[np.int64]


class Wiring:
    """Nodes and edges are numbered type after type. The cost follows the explanation's size, and not the graph's."""

    def __init__(self, found: "Explanation") -> None:
        self.stores = stores = read(found.graph, "graph")
        self.schema = Schema(tuple(stores.nodes), tuple(stores.edges), {})
        self.starts = np.cumsum([0, *stores.node_counts.values()])
        sides, firsts = found.edge_sides.numpy(), np.cumsum([0, *stores.edge_counts.values()])
        leads = sides >= 0
        self.columns: Ids = found.edge_ids.numpy()[leads]
        """The column that stands for each scored edge. The arrays below are aligned with it."""
        self.relation: Ids = np.searchsorted(firsts, self.columns, side="right") - 1
        self.ends: Ids = np.empty((2, len(self.columns)), np.int64)
        for kind, (store, types) in enumerate(zip(stores.edges.values(), self.schema.ends)):
            inside = self.relation == kind
            own = store["edge_index"].cpu().numpy()[:, self.columns[inside] - firsts[kind]]
            self.ends[:, inside] = own + self.starts[[*types], None]
        self.one_way = (sides[leads] == 0) & (self.ends[0] != self.ends[1])
        self.values = {"score": found.edge_scores.numpy()[leads], "in_subgraph": self._among(found.subgraph)}
        if found.unusual_scores is not None and found.suspects is not None:
            self.values |= {"unusual": found.unusual_scores.numpy()[leads], "suspect": self._among(found.suspects)}
        places = found.index if isinstance(found.index, tuple) else (found.index,)
        self.roots = [] if found.level.name == "graph" else [*map(self._number, found.level.node_types, places)]
        """The explained node, or the two ends of the explained link."""

    def types(self, nodes: Iterable[int]) -> list[str]:
        return [self.schema.node_types[kind] for kind in self._kinds(np.fromiter(nodes, np.int64)).tolist()]

    def relations(self) -> list[str]:
        return [self.schema.edge_types[kind][1] for kind in self.relation.tolist()]

    def names(self, nodes: Iterable[int], key: str = "node_names") -> list[Any]:
        """Each node's entry in the list `key`, or else its number among the nodes of its type."""
        numbers = np.fromiter(nodes, np.int64)
        kinds, lists = self._kinds(numbers), [self._names_of(kind, key) for kind in self.schema.node_types]
        return [lists[kind][own] for kind, own in zip(kinds.tolist(), (numbers - self.starts[kinds]).tolist())]

    def node_labels(self, node_type: str) -> Tensor | None:
        """`y`, if it has a row per node."""
        y = self.stores.nodes[node_type].get("y")
        return y.cpu() if isinstance(y, Tensor) and y.shape[:1] == (self.stores.node_counts[node_type],) else None

    def _among(self, columns: Tensor) -> NDArray[np.bool_]:
        return np.isin(self.columns, columns.numpy())

    def _number(self, node_type: str, own: int) -> int:
        return int(self.starts[self.schema.node_types.index(node_type)]) + own

    def _kinds(self, nodes: Ids) -> Ids:
        return np.searchsorted(self.starts, nodes, side="right") - 1

    def _names_of(self, node_type: str, key: str) -> Any:
        count = self.stores.node_counts[node_type]
        names = self.stores.nodes[node_type].get(key, range(count))
        if len(names) != count:
            raise InputError(f"{key} has {len(names)} entries, but there are {count} nodes.")
        return names.tolist() if hasattr(names, "tolist") else names
