"""The neighbourhoods of nodes and links in one large graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from edgewise.graph.graphs import Graphs
from edgewise.graph.listing import runs

Ids = NDArray[np.int64]
_FEATURES_PER_EDGE = 512
"""In the size of a chunk, this many features of a node count as one edge."""


class Adjacency:
    """An index of one graph's edges by node, built once."""

    def __init__(self, graph: Graphs) -> None:
        self.graph, self.ends, self.pair = graph, graph.edge_index.numpy(), graph.pair.numpy()
        self.mate = np.arange(len(self.pair))
        second = np.flatnonzero(self.pair != self.mate)
        self.mate[second], self.mate[self.pair[second]] = self.pair[second], second
        self.directed = 2 * len(second) + int((self.ends[0] == self.ends[1]).sum()) < len(self.pair)

    def _by(self, side: int) -> csr_array:
        columns = np.arange(len(self.pair))
        shape = len(self.graph.nodes), len(columns)
        return csr_array((np.ones(len(columns), dtype=bool), (self.ends[side], columns)), shape=shape)

    @cached_property
    def _incoming(self) -> csr_array:
        return self._by(1)

    @cached_property
    def _outgoing(self) -> csr_array:
        return self._by(0)

    def around(self, roots: Ids, hops: int, both_ways: bool) -> tuple[Ids, Ids]:
        """The sorted nodes and edges on paths of at most `hops` edges that end at a root."""
        indexes = [self._incoming, self._outgoing] if both_ways else [self._incoming]
        nodes = frontier = _distinct(roots)
        found = [np.empty(0, dtype=np.int64)]
        for _ in range(hops):
            edges = np.concatenate([_rows(index, frontier) for index in indexes])
            found += [edges, self.mate[edges]]
            frontier = np.setdiff1d(_distinct(self.ends[:, edges].ravel()), nodes, assume_unique=True)
            if not len(frontier):
                break
            nodes = np.concatenate([nodes, frontier])
        return np.sort(nodes), _distinct(np.concatenate(found))


def _distinct(values: Ids) -> Ids:
    values = np.sort(values)  # on integers, several times faster than the hashing in np.unique
    return values[np.diff(values, prepend=-1) != 0]


def _rows(index: csr_array, rows: Ids) -> Ids:
    first = index.indptr[rows]
    counts = index.indptr[rows + 1] - first
    return index.indices[np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())]


@dataclass(frozen=True)
class Crops:
    """One instance per row of `roots`: the part of a graph within `hops` of those nodes."""

    adjacency: Adjacency
    roots: Tensor
    hops: int | None = None
    """None stands for the whole graph."""
    both_ways: bool = False
    """Also follow edges against their direction."""
    all_nodes: bool = False
    """Crop only the edges, for a model that knows nodes by their number."""

    def __len__(self) -> int:
        return len(self.roots)

    @property
    def intact(self) -> bool:
        """Whether every crop has all nodes of the graph."""
        return self.all_nodes or self.hops is None

    def like(self, other: Self) -> Self:
        """These roots, cropped as the other's are."""
        return replace(other, adjacency=self.adjacency, roots=self.roots)

    def _crop(self, index: int) -> tuple[Ids, Ids]:
        graph = self.adjacency.graph
        if self.hops is None:
            return graph.node_ids.numpy(), graph.edge_ids.numpy()
        nodes, edges = self.adjacency.around(self.roots[index].numpy(), self.hops, self.both_ways)
        return graph.node_ids.numpy() if self.all_nodes else nodes, edges

    def take(self, ids: Sequence[int]) -> Graphs:
        return self._union(list(ids), [self._crop(i) for i in ids])

    def chunks(self, ids: Sequence[int], limit: int) -> Iterator[tuple[list[int], Graphs]]:
        """Unions of about `limit` edges each, with their rows of `roots`. One is held at a time."""
        weight = max(self.adjacency.graph.nodes.width / _FEATURES_PER_EDGE, 1)

        def size(item: tuple[int, tuple[Ids, Ids]]) -> int:
            nodes, edges = item[1]
            return max(int(weight * len(nodes)), len(edges))

        for run in runs(((i, self._crop(i)) for i in ids), size, limit):
            rows = [row for row, _ in run]
            yield rows, self._union(rows, [crop for _, crop in run])

    def _union(self, ids: list[int], crops: list[tuple[Ids, Ids]]) -> Graphs:
        graph = self.adjacency.graph
        nodes, edges = (torch.from_numpy(np.concatenate(parts)).long() for parts in zip(*crops))
        batch, owner = (torch.repeat_interleave(torch.tensor([*map(len, parts)])) for parts in zip(*crops))
        keys, size = batch * len(graph.nodes) + nodes, len(graph.nodes)
        return replace(
            graph,
            nodes=graph.nodes[nodes],
            edges=graph.edges[edges],
            wholes=graph.wholes[torch.zeros(len(ids), dtype=torch.long)],
            edge_index=torch.searchsorted(keys, owner * size + graph.edge_index[:, edges]),
            batch=batch,
            pair=owner * len(graph.edges) + graph.pair[edges],
            node_ids=nodes,
            edge_ids=edges,
            roots=torch.searchsorted(keys, torch.arange(len(ids))[:, None] * size + self.roots[ids]),
            sources=(graph.sources[0] if self.intact else None,) * len(ids),
        )
