"""Sets of one instance's nodes: their shape in the graph, and their worth to the model."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from edgewise.core import Game

Sets = NDArray[np.bool_]
"""A flag per node along the last axis."""
Values = NDArray[np.float64]


class NodeSets:
    """The sets of a game of one instance. Direction is ignored, and so are nodes without an edge, except roots."""

    def __init__(self, game: Game, samples: int, hops: int, seed: int) -> None:
        graphs, self.game, self.hops = game.graphs, game, hops
        named = torch.cat([graphs.player_ends.flatten(), graphs.roots[0]])
        nodes, numbers = (part.cpu().numpy() for part in named.unique(return_inverse=True))
        self.ends = numbers[: 2 * game.players].reshape(2, -1)
        self.everything: Sets = np.ones(len(nodes), dtype=bool)
        self.roots: Sets = np.isin(np.arange(len(nodes)), numbers[2 * game.players :])
        both_ways = self.ends.ravel(), self.ends[::-1].ravel()
        self._adjacency = csr_array((np.ones(2 * game.players), both_ways), shape=(len(nodes), len(nodes)))
        noise = graphs.node_noise(seed)
        self._ties = noise.uniform("ties").cpu().numpy()[nodes]
        # An order of the players is a random time for each. The set's own times are spread evenly.
        own = torch.arange(samples, device=graphs.device) + graphs.noise(seed).columns(samples).uniform("set")
        self._earlier = (noise.columns(samples).uniform("time") < own / samples).cpu().numpy()[nodes].T
        self._known: dict[bytes, float] = {}

    def inside(self, sets: Sets) -> NDArray[np.bool_]:
        """Flag the edges that have both ends in the set."""
        return sets[..., self.ends[0]] & sets[..., self.ends[1]]

    def by_degree(self, nodes: Sets) -> NDArray[np.intp]:
        """The members other than roots, from the lowest degree within the set. Ties fall at random."""
        free = np.flatnonzero(nodes & ~self.roots)
        return free[np.lexsort((self._ties[free], (self._adjacency @ nodes)[free]))]

    def _components(self, sets: Sets) -> NDArray[np.int32]:
        """A label per set and node, equal for members that the set connects."""
        row, edge = self.inside(sets).nonzero()
        ends = self.ends[:, edge] + row * sets.shape[1]
        union = csr_array((np.ones(len(row)), tuple(ends)), shape=(sets.size, sets.size))
        return connected_components(union, directed=False)[1].reshape(sets.shape)

    def pieces(self, most: int) -> list[Sets]:
        """The instance's largest components."""
        labels = self._components(self.everything[None])[0]
        return [labels == label for label in np.argsort(-np.bincount(labels), kind="stable")[:most]]

    def main_parts(self, sets: Sets) -> Sets:
        """Of each set, what is connected to a root; without roots, the largest component."""
        labels = self._components(sets)
        if self.roots.any():
            return np.isin(labels, labels[:, self.roots])
        sizes = np.bincount(labels.ravel())[labels] * sets
        return labels == np.take_along_axis(labels, (sizes + self._ties).argmax(1)[:, None], 1)

    def shapley(self, sets: Sets) -> Values:
        """Each set's Shapley value as one player among the other nodes within `hops` of it.

        Farther nodes and roots are always present. All sets share the sampled orders, so sets that differ by
        one node have about half of their coalitions in common, and each coalition runs only once.
        """
        near = sets.T
        for _ in range(self.hops):
            near = near | (self._adjacency @ near > 0)
        others = (~near.T[:, None] | self._earlier) & ~sets[:, None] | self.roots
        joined, apart = self._worth(np.stack([others | sets[:, None], others]))
        return np.nan_to_num(joined - apart, nan=0, posinf=0, neginf=0).mean(1)

    def _worth(self, present: Sets) -> Values:
        """The support for the prediction when absent nodes lose their edges."""
        masks = self.inside(present).reshape(-1, self.game.players)
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        if new := {key: row for row, key in enumerate(keys) if key not in self._known}:
            wanted = torch.from_numpy(masks[list(new.values())]).to(self.game.graphs.device)
            copies = self.game.copies(torch.zeros(len(new), dtype=torch.long, device=wanted.device))
            found = [game.aim.support(game(wanted[part].flatten())) for part, game, _ in copies]
            self._known.update(zip(new, torch.cat(found).tolist()))
        return np.reshape([self._known[key] for key in keys], present.shape[:-1])
