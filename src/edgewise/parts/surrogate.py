"""A graph attention network that learns to imitate a model, so that its attention can be read."""

from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv

from edgewise.core import Game
from edgewise.parts.batches import Batches
from edgewise.parts.loop import Scorer
from edgewise.parts.scorers import Projection, Slot, uniform

_EDGE_WIDTH = 8
_SCALING_BATCHES = 8
_DEGREE = Slot("degree", 1, 1.0)
"""An extra input. A softmax cannot count, so equal features would leave the network blind to structure."""


class Surrogate(Scorer):
    """GAT layers with skip connections. A player's logit is that of its mean attention."""

    def __init__(
        self, slots: dict[str, list[Slot]], hidden: int, layers: int, heads: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.nodes = Projection([*slots["nodes"], _DEGREE], hidden, generator)
        self.edges = Projection(slots["edges"], _EDGE_WIDTH, generator) if slots["edges"] else None
        with torch.random.fork_rng(devices=[]):  # PyG's layers draw their weights from the global generator
            torch.default_generator.set_state(generator.get_state())
            self.layers = nn.ModuleList(
                GATConv(hidden, hidden // heads, heads, edge_dim=self.edges and _EDGE_WIDTH) for _ in range(layers)
            )

    def _run(self, game: Game) -> tuple[Tensor, Tensor]:
        """An embedding per instance, and the attention on each edge."""
        graphs = game.graphs
        proper = graphs.edge_index[0] != graphs.edge_index[1]  # each layer adds self-loops of its own
        edge_index = graphs.edge_index[:, proper]
        degree = edge_index[1].bincount(minlength=len(graphs.nodes)).log1p()[:, None]
        hidden = self.nodes(game.node_features | {_DEGREE.name: (slice(None), degree)}, len(graphs.nodes))
        features = self.edges and self.edges(game.edge_features, len(graphs.edges))[proper]
        attention = hidden.new_zeros(len(proper))
        for layer in self.layers:
            update, (_, weights) = layer(hidden, edge_index, features, return_attention_weights=True)
            hidden = hidden + F.elu(update)
            attention[proper] += weights.detach()[: edge_index.size(1)].mean(1) / len(self.layers)
        if graphs.roots.numel():
            return hidden[graphs.roots].prod(1), attention
        return graphs.node_mean(hidden), attention

    def forward(self, game: Game) -> Tensor:
        return game.graphs.per_player(self._run(game)[1]).clamp(max=1).logit()  # a mean of ones can round up

    def imitate(self, batches: Batches, steps: int, lr: float, seed: int) -> None:
        """Regress the model's standardised logits or values, which serves any task and needs no labels."""
        sample = torch.cat([_logits(game) for game in islice(batches, _SCALING_BATCHES)])
        centre, width = sample.mean(0), len(self.nodes.bias)
        scale = float((sample - centre).square().mean().sqrt()) or 1.0
        head = uniform(width, len(centre), 10 * width, torch.Generator().manual_seed(seed))
        head = nn.Parameter(head.to(sample.device))
        optimiser = torch.optim.Adam([head, *self.parameters()], lr=lr, fused=True)
        for game in islice(batches, steps):
            optimiser.zero_grad()
            F.smooth_l1_loss(self._run(game)[0] @ head, (_logits(game) - centre) / scale).backward()
            optimiser.step()


def _logits(game: Game) -> Tensor:
    return game.task.logits(game.whole).float().nan_to_num(neginf=0.0)
