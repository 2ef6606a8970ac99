"""ReFine's edge scorer. Each instance brings its own weights, so that many scorers run in one pass."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgewise.core import Game
from edgewise.graph import Graphs, segments
from edgewise.graph.sums import fetch
from edgewise.parts.loop import Scorer
from edgewise.parts.neighbours import Neighbours
from edgewise.parts.scorers import Projection, Slot, uniform

_TILE, _ROUNDS = 32, 2
_LEAST_VARIANCE = 1e-3


class _Tiles:
    """Multiplies each instance's rows by a matrix of its own. Rows are padded to whole tiles, not to one length."""

    def __init__(self, batch: Tensor, counts: Tensor) -> None:
        tiles = -(-counts // _TILE)
        self.owner = torch.repeat_interleave(tiles)
        self.place = _TILE * segments.starts(tiles)[batch] + segments.positions(batch, counts)

    def __call__(self, rows: Tensor, matrices: Tensor) -> Tensor:
        padded = rows.new_zeros(len(self.owner) * _TILE, rows.size(1)).index_copy_(0, self.place, rows)
        products = padded.view(-1, _TILE, rows.size(1)) @ matrices.index_select(0, self.owner)
        return products.flatten(0, 1).index_select(0, self.place)


class _Network:
    """Two rounds of ARMA convolution, ReLU and normalisation, then an MLP on [h_u; h_v; edge features]."""

    def __init__(self, graphs: Graphs, nodes: Tensor, edges: Tensor) -> None:
        self.graphs, self.nodes, self.edges = graphs, nodes, edges
        self.times, self.around = _Tiles(graphs.batch, graphs.node_counts), Neighbours(graphs)

    def __call__(self, weights: list[Tensor]) -> Tensor:
        """The logits, given the weights in the order of `ClassScorers`, each with a leading axis of instances."""
        graphs, hidden = self.graphs, self.nodes
        *rounds, pair, out = weights
        for matrices in rounds:
            passed, kept = self.times(hidden, matrices).chunk(2, 1)
            hidden = self._normalised((self.around.smooth(passed) + kept).relu())
        at_source, at_target = map(fetch, self.times(hidden, pair).chunk(2, 1), graphs.lookups)
        hidden = (at_source + at_target + self.edges).tanh()
        return graphs.per_player((hidden * out[..., 0].index_select(0, graphs.edge_batch)).sum(1))

    def _normalised(self, rows: Tensor) -> Tensor:
        mean, batch = self.graphs.node_mean, self.graphs.batch
        centred = rows - mean(rows).index_select(0, batch)
        return centred * (mean(centred.square()) + _LEAST_VARIANCE).rsqrt().index_select(0, batch)


def classes(game: Game) -> Tensor:
    """The class of each instance. A label of a multi-label task makes two, and a regression value one."""
    return 2 * game.aim.column + game.aim.prediction if game.task.name == "multilabel" else game.aim.column


def class_slot(game: Game) -> Slot:
    """Records how many values `classes` can take."""
    return Slot("classes", game.whole.size(1) * (2 if game.task.name in ("binary", "multilabel") else 1), None)


class ClassScorers(Scorer):
    """A scorer per class, as common weights plus the class's own. A class unseen in training gets the former."""

    def __init__(self, slots: dict[str, list[Slot]], rooted: bool, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.nodes, self.edges = (Projection(slots[part], hidden, generator) for part in ("nodes", "edges"))
        self.root = uniform(1, hidden, 1, generator) if rooted else None
        self.common = nn.ParameterList(uniform(hidden, 2 * hidden, 2 * hidden, generator) for _ in range(_ROUNDS + 1))
        self.common.append(uniform(hidden, 1, 10 * hidden, generator))
        self.own = nn.ParameterList(torch.zeros(slots["classes"][0].width, *common.shape) for common in self.common)
        with torch.no_grad():
            self.nodes.bias.uniform_(-1, 1, generator=generator)  # graphs without features still get a signal

    def network(self, game: Game) -> _Network:
        graphs = game.graphs
        nodes = self.nodes(game.node_features, len(graphs.nodes))
        if self.root is not None:
            nodes = nodes.index_add(0, graphs.roots.flatten(), self.root.expand(graphs.roots.numel(), -1))
        return _Network(graphs, F.relu(nodes), self.edges(game.edge_features, len(graphs.edges)))

    def weights(self, game: Game) -> list[Tensor]:
        """For each instance, a copy of the weights of its class."""
        return [(common + own).index_select(0, classes(game)) for common, own in zip(self.common, self.own)]

    def forward(self, game: Game) -> Tensor:
        return self.network(game)(self.weights(game))


class OwnScorers(Scorer):
    """For each instance of one game, a trainable copy of the scorer of its class."""

    def __init__(self, scorers: ClassScorers, game: Game) -> None:
        super().__init__()
        self.network, self.weights = scorers.network(game), nn.ParameterList(scorers.weights(game))

    def forward(self, game: Game) -> Tensor:
        return self.network(list(self.weights))
