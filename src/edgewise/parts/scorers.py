"""Scorers: free logits for one game, and a network that is shared by all instances."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgewise.core import Game
from edgewise.core.predictor import Blocks
from edgewise.graph import Graphs
from edgewise.graph.sums import fetch
from edgewise.parts.loop import Scorer

_CATEGORIES = 128
"""Rows of an integer column's embedding. Larger values wrap around."""
_MOST_INTEGER_COLUMNS = 64
"""Wider integer matrices are counts, such as a bag of words, and are read as numbers."""


class FreeLogits(Scorer):
    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.logits = nn.Parameter(start)

    def forward(self, game: Game) -> Tensor:
        return self.logits


@dataclass(frozen=True)
class Slot:
    """How a network reads one block of features."""

    name: str
    width: int
    scale: float | None
    """The typical size of the values, or None for categories."""

    @classmethod
    def list(cls, blocks: Blocks) -> list[Self]:
        slots = []
        for name, (_, values) in blocks.items():
            numeric = values.is_floating_point() or values.size(1) > _MOST_INTEGER_COLUMNS
            size = float(values.float().norm(dim=1).mean().nan_to_num()) / max(values.size(1), 1) ** 0.5
            slots.append(cls(name, values.size(1), (size or 1.0) if numeric else None))
        return slots


class Projection(nn.Module):
    """A linear map of all feature blocks to one width, with an embedding for integer columns."""

    def __init__(self, slots: list[Slot], width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.slots, self.bias = slots, nn.Parameter(torch.zeros(width))
        fan_in = sum(slot.width for slot in slots)
        rows = [slot.width * (1 if slot.scale else _CATEGORIES) for slot in slots]
        self.weights = nn.ParameterList(uniform(count, width, fan_in, generator) for count in rows)

    def forward(self, blocks: Blocks, rows: int) -> Tensor:
        result = self.bias.expand(rows, -1)
        for slot, weight in zip(self.slots, self.weights):
            if slot.name not in blocks:
                continue
            index, values = blocks[slot.name]
            if slot.scale:
                part = values.float() @ (weight / slot.scale)
            else:
                first = torch.arange(slot.width, device=values.device) * _CATEGORIES
                part = F.embedding_bag(values.long() % _CATEGORIES + first, weight, mode="sum")
            result = result + part if isinstance(index, slice) else result.index_add(0, index, part)
        return result


def uniform(rows: int, columns: int, fan_in: int, generator: torch.Generator) -> nn.Parameter:
    """Weights that keep the size of their input."""
    bound = (3 / max(fan_in, 1)) ** 0.5
    return nn.Parameter(torch.empty(rows, columns).uniform_(-bound, bound, generator=generator))


class EdgeMLP(nn.Module):
    """One hidden layer on [z_source; z_target; z_roots; edge features], averaged over a player's directions.

    The first layer is linear in each part, so it is applied once per node and not once per edge.
    """

    def __init__(
        self, nodes: list[Slot], edges: list[Slot], rooted: bool, hidden: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.source, self.target = Projection(nodes, hidden, generator), Projection(nodes, hidden, generator)
        self.root = Projection(nodes, hidden, generator) if rooted else None
        self.edge = Projection(edges, hidden, generator) if edges else None
        self.out, self.bias = uniform(hidden, 1, 100 * hidden, generator), nn.Parameter(torch.zeros(1))

    def forward(self, nodes: Blocks, edges: Blocks, graphs: Graphs) -> Tensor:
        count, (sources, targets) = len(graphs.nodes), graphs.lookups
        at_source = self.source(nodes, count)
        if self.root is not None:
            at_source = at_source + self.root(nodes, count)[graphs.roots].mean(1).index_select(0, graphs.batch)
        hidden = fetch(at_source, sources) + fetch(self.target(nodes, count), targets)
        if self.edge is not None:
            hidden = hidden + self.edge(edges, len(graphs.edges))
        return graphs.per_player(hidden.relu_() @ self.out[:, 0] + self.bias)


class EmbeddingScorer(Scorer):
    """An edge MLP on the model's own node embeddings."""

    def __init__(self, slots: dict[str, list[Slot]], rooted: bool, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.mlp = EdgeMLP(slots["nodes"], slots["edges"], rooted, hidden, generator)

    def forward(self, game: Game) -> Tensor:
        return self.mlp(game.embeddings, game.edge_features, game.graphs)
