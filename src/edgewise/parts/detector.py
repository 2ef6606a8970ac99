"""A small network that tells how unlike clean data an edge is. It learns by planting edges in that data."""

from itertools import cycle, islice

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgewise.core import Game
from edgewise.graph import Graphs, Noise, segments
from edgewise.graph.adding import add_players, random_nodes, random_players
from edgewise.graph.sums import Route, carry, fetch
from edgewise.parts.loop import Scorer
from edgewise.parts.scorers import Projection, Slot, uniform

_LAYERS = 3
_MOST_NOISE, _USUAL_NOISE = 0.25, 0.1
_FALSE_ALARMS = 0.005
"""At most this share of clean edges is called unusual."""
_CALIBRATION_BATCHES = 8
_DEGREE = Slot("degree", 1, None)


class Detector(Scorer):
    """Sum layers over nodes, edge features and degrees, then an MLP on the two ends of each edge."""

    def __init__(self, slots: dict[str, list[Slot]], hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.nodes = Projection([*slots["nodes"], _DEGREE], hidden, generator)
        self.edges = Projection(slots["edges"], hidden, generator)
        self.layers = nn.ParameterList(uniform(2 * hidden, hidden, hidden, generator) for _ in range(_LAYERS))
        self.ends, self.pair = (uniform(hidden, n * hidden, hidden, generator) for n in (3, 1))
        self.out, self.bias = uniform(hidden, 1, hidden, generator), nn.Parameter(torch.tensor(_USUAL_NOISE).logit())
        self.threshold: Tensor
        self.register_buffer("threshold", torch.zeros(()))

    def forward(self, game: Game) -> Tensor:
        """For each player, the log-odds that it was planted. The instances must be whole graphs."""
        graphs, count = game.graphs, len(game.graphs.nodes)
        source, target = graphs.two_way_edge_index
        degree = target.bincount(minlength=count)
        level = torch.where(degree < 16, degree, (4 * degree.clamp(min=1).log2()).long())  # coarser for hubs
        edges = self.edges(game.edge_features, len(graphs.edges))
        route, weight = Route(source, target, (count, count)), degree[target].rsqrt()
        hidden = self.nodes(game.node_features | {_DEGREE.name: (slice(None), level[:, None])}, count)
        if self.edges.slots:
            hidden = hidden + segments.total(edges, graphs.edge_index[1], count) / (1 + degree[:, None]).sqrt()
        for layer in self.layers:
            update = (torch.cat([hidden, carry(hidden, weight, route)], 1) @ layer).relu()
            hidden = F.layer_norm(hidden + update, hidden.shape[1:])
        first, second, shared = (hidden @ self.ends).chunk(3, 1)
        sources, targets = graphs.lookups
        alike = (fetch(shared, sources) * fetch(shared, targets)) @ self.pair
        joined = fetch(first, sources) + fetch(second, targets) + alike + edges
        return graphs.per_player(joined.relu() @ self.out[:, 0] + self.bias)

    def learn(self, clean: list[Game], steps: int, lr: float, seed: int) -> None:
        optimiser = torch.optim.Adam(self.parameters(), lr=lr, fused=True)
        for step, game in enumerate(islice(cycle(clean), steps)):
            noisy, planted = _plant(game.graphs, game.graphs.noise(seed).child("plant", step))
            optimiser.param_groups[0]["lr"] = lr * min((step + 1) / 10, 1, 2 - 2 * step / steps)
            optimiser.zero_grad()
            F.binary_cross_entropy_with_logits(self(game.on(noisy)), planted.float()).backward()
            optimiser.step()
        with torch.no_grad():
            logits = torch.cat([self(game) for game in clean[-_CALIBRATION_BATCHES:]])
            self.threshold.copy_(logits.kthvalue(len(logits) - int(_FALSE_ALARMS * len(logits))).values.clamp(min=0))


def _plant(graphs: Graphs, noise: Noise) -> tuple[Graphs, Tensor]:
    """The graphs with random edges added, each graph at a rate of its own, and a flag on the new players."""
    counts = graphs.player_counts
    instance, place = segments.expand((counts * _MOST_NOISE * noise.uniform("rate") + noise.uniform("round")).long())
    noise = noise.spread(instance, place)
    templates = random_players(graphs, instance, noise)
    like = graphs.edge_index[:, graphs.leader[templates]]
    ends = torch.stack([random_nodes(graphs, instance, like[side], noise.child(side)) for side in (0, 1)])
    present = graphs.edge_index[0] * len(graphs.nodes) + graphs.edge_index[1]
    new = (ends[0] != ends[1]) & ~torch.isin(ends[0] * len(graphs.nodes) + ends[1], present)
    noisy, before = add_players(graphs, templates[new], ends[:, new])
    return noisy, before < 0
