"""The variational graph auto-encoder of V-InfoR (equations 4 to 7), feeding an edge MLP (equation 11)."""

from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgewise.core import Game
from edgewise.graph import Graphs, Noise, segments
from edgewise.graph.adding import random_nodes
from edgewise.parts.loop import Scorer
from edgewise.parts.neighbours import Smoothing
from edgewise.parts.scorers import EdgeMLP, Projection, Slot, uniform


class _Adjacency:
    """GCN's normalised adjacency with self-loops, and the edges as sorted keys."""

    def __init__(self, graphs: Graphs) -> None:
        count = len(graphs.nodes)
        loops = torch.arange(count, device=graphs.device).expand(2, -1)
        edge_index = torch.cat([graphs.two_way_edge_index, loops], 1)
        self.smooth = Smoothing(edge_index, count)
        self.keys = (edge_index[0] * count + edge_index[1]).sort().values


class VariationalScorer(Scorer):
    """Three GCN layers give each node a Gaussian; the edge MLP reads a sample of it, or its mean."""

    def __init__(
        self, slots: dict[str, list[Slot]], rooted: bool, hidden: int, latent: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.first = Projection(slots["nodes"], hidden, generator)
        self.root = uniform(1, hidden, 1, generator) if rooted else None
        self.second, self.third = (uniform(hidden, n, hidden, generator) for n in (hidden, 2 * latent))
        self.biases = nn.ParameterList(torch.zeros(n) for n in (hidden, hidden, 2 * latent))
        self.mlp = EdgeMLP([Slot("z", latent, 1.0)], slots["edges"], rooted, hidden, generator)
        self._adjacencies: WeakKeyDictionary[Graphs, _Adjacency] = WeakKeyDictionary()
        with torch.no_grad():
            self.first.bias.uniform_(-1, 1, generator=generator)  # graphs without features still get a signal

    def _adjacency(self, graphs: Graphs) -> _Adjacency:
        if graphs not in self._adjacencies:
            self._adjacencies[graphs] = _Adjacency(graphs)
        return self._adjacencies[graphs]

    def encode(self, game: Game) -> tuple[Tensor, Tensor]:
        """The mean and the log standard deviation of each node's representation."""
        graphs, smooth = game.graphs, self._adjacency(game.graphs).smooth
        hidden = self.first(game.node_features, len(graphs.nodes))
        if self.root is not None:
            hidden = hidden.index_add(0, graphs.roots.flatten(), self.root.expand(graphs.roots.numel(), -1))
        hidden = (smooth(hidden) + self.biases[0]).relu_()
        hidden = (smooth(hidden @ self.second) + self.biases[1]).relu_()
        mean, log_std = (smooth(hidden @ self.third) + self.biases[2]).chunk(2, 1)
        return mean, log_std.clamp(max=5)

    def _logits(self, z: Tensor, game: Game) -> Tensor:
        return self.mlp({"z": (slice(None), z)}, game.edge_features, game.graphs)

    def forward(self, game: Game) -> Tensor:
        return self._logits(self.encode(game)[0], game)

    def sample(self, game: Game, seed: int, step: int) -> tuple[Tensor, Tensor]:
        z, loss = self.sample_nodes(game, seed, step)
        return self._logits(z, game), loss

    def sample_nodes(self, game: Game, seed: int, step: int) -> tuple[Tensor, Tensor]:
        """A draw of the representations, and each instance's auto-encoder loss (equation 4)."""
        graphs, (mean, log_std) = game.graphs, self.encode(game)
        z = mean + log_std.exp() * graphs.node_noise(seed).child(step).columns(mean.size(1)).normal()
        divergence = ((mean.square() + (2 * log_std).exp() - 1) / 2 - log_std).sum(1)
        # Both terms are per node pair, as in Kipf and Welling's variational graph auto-encoder.
        per_pair = segments.total(divergence, graphs.batch, len(graphs)) / graphs.node_counts.square()
        return z, self._reconstruction(z, graphs, graphs.player_noise(seed).child("non-edge", step)) + per_pair

    def _reconstruction(self, z: Tensor, graphs: Graphs, noise: Noise) -> Tensor:
        """The inner-product decoder's loss on the edges, and on as many random non-edges of the same graph."""
        source, target = graphs.player_ends
        other = random_nodes(graphs, graphs.player_batch, target, noise)
        keys, wanted = self._adjacency(graphs).keys, source * len(z) + other
        absent = keys[torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)] != wanted
        start = z.index_select(0, source)
        real, fake = ((start * z.index_select(0, end)).sum(1) for end in (target, other))
        return graphs.mean(F.softplus(-real) + absent * F.softplus(fake))
