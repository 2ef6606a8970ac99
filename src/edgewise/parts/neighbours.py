"""Who is next to whom in a union of instances, whatever the direction of the edges."""

import torch
from torch import Tensor

from edgewise.graph import Graphs
from edgewise.graph.sums import Route, carry


class Smoothing:
    """Multiplies by the symmetrically normalised adjacency matrix of edges that run both ways."""

    def __init__(self, edge_index: Tensor, nodes: int) -> None:
        source, target = edge_index
        self.degree = target.bincount(minlength=nodes)
        scale = self.degree.float().rsqrt()
        self._route, self._weight = Route(source, target, (nodes, nodes)), scale[source] * scale[target]

    def __call__(self, rows: Tensor) -> Tensor:
        return carry(rows, self._weight, self._route)


class Neighbours:
    def __init__(self, graphs: Graphs) -> None:
        self.batch, self.size, self.ends = graphs.batch, len(graphs), graphs.player_ends
        self.smooth = Smoothing(torch.cat([self.ends, self.ends.flip(0)], 1), len(graphs.nodes))
        self.degree = self.smooth.degree

    def boundary(self, members: Tensor) -> Tensor:
        """Flag the nodes outside a set that have a neighbour in it."""
        return (self.smooth(members[:, None].float())[:, 0] > 0) & ~members

    def hops(self, seeds: Tensor, most: int) -> Tensor:
        """Each node's distance from the flagged ones; `most` + 1 if it is greater than `most`."""
        distance, reached = (~seeds).long(), seeds
        for _ in range(most):
            reached = reached | self.boundary(reached)
            distance += ~reached
        return distance
