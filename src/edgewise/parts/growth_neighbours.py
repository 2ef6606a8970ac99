"""Who is next to whom in a union of instances, whatever the direction of the edges."""

import torch
from torch import Tensor

from edgewise.graph import Graphs
from edgewise.graph.sums import Route, carry


class Neighbours:
    def __init__(self, graphs: Graphs) -> None:
        self.batch, self.size = graphs.batch, len(graphs)
        self.ends, count = graphs.player_ends, len(graphs.nodes)
        source, target = torch.cat([self.ends, self.ends.flip(0)], 1)
        self.degree = target.bincount(minlength=count)
        scale = self.degree.float().rsqrt()
        self._route, self._weight = Route(source, target, (count, count)), scale[source] * scale[target]

    def smooth(self, rows: Tensor) -> Tensor:
        """Multiply by the symmetrically normalised adjacency matrix."""
        return carry(rows, self._weight, self._route)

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
