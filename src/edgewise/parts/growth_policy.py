"""RG-Explainer's two networks: a policy that grows a connected set of nodes, and a locator of its seed."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.utils import scatter

from edgewise.core import Game
from edgewise.core.predictor import Blocks
from edgewise.core.readout import pooled
from edgewise.graph import Noise, segments
from edgewise.parts.loop import Scorer
from edgewise.parts.neighbours import Neighbours
from edgewise.parts.scorers import Projection, Slot, uniform

_ROUNDS, _RESTART, _LOCATOR_WIDTH = 3, 0.15, 8
_TIES = 1e-3

Choice = Callable[[int, Tensor, Tensor], Tensor]
"""Takes the step, each node's log-probability of coming next, and each instance's probability of stopping.
Gives each node a preference. An instance adds the node that it prefers, or stops if all are at minus infinity."""


def readable(game: Game) -> Blocks:
    """What both networks read of each node."""
    return game.node_features | game.embeddings


def ties(noise: Noise) -> Tensor:
    """A small addition to logits, so that the seed decides between equivalent nodes and rounding does not."""
    return _TIES * noise.uniform("ties")


def _log_softmax(logits: Tensor, group: Tensor, size: int) -> Tensor:
    """Within each group."""
    shifted = logits - scatter(logits.detach(), group, dim_size=size, reduce="max")[group]
    return shifted - segments.total(shifted.exp(), group, size)[group].log()


def best_nodes(preference: Tensor, batch: Tensor, size: int) -> Tensor:
    """Flag one node of the highest preference in each instance, or none where that is minus infinity."""
    tied = (preference == scatter(preference, batch, dim_size=size, reduce="max")[batch]) & preference.isfinite()
    numbers = torch.arange(1, len(batch) + 1, device=batch.device)
    return numbers == scatter(numbers * tied, batch, dim_size=size, reduce="max")[batch]


class Policy(nn.Module):
    """Two Swish layers on a node's features and its closeness to the seed and to the set. Then one head ranks
    the boundary, and another, through attention over the set and its boundary, decides whether to stop."""

    def __init__(self, slots: list[Slot], hidden: int, max_nodes: int, generator: torch.Generator) -> None:
        super().__init__()
        self.max_nodes = max_nodes
        self.features, self.closeness = Projection(slots, hidden, generator), uniform(2, hidden, 1, generator)
        self.layers = nn.ParameterList(uniform(hidden, hidden, hidden, generator) for _ in range(2))
        self.biases = nn.ParameterList(torch.zeros(hidden) for _ in range(2))
        self.heads = nn.Parameter(torch.zeros(hidden, 3))

    def room(self, game: Game) -> int:
        """How many nodes may join the seeds."""
        return self.max_nodes - max(game.graphs.roots.size(1), 1)

    def grow(self, game: Game, around: Neighbours, seeds: Tensor, choose: Choice) -> tuple[Tensor, Tensor]:
        """The step at which each node joins (0 for seeds, -1 for never), and each episode's log-probability.

        `around` describes the game's instances, or several copies of them.
        """
        batch, size = around.batch, around.size
        embedded = self.features(readable(game), len(game.graphs.nodes)).repeat(size // len(game), 1)
        joined, from_seed = seeds.long() - 1, _diffused(seeds, around)
        going, likelihood = torch.ones(size, dtype=torch.bool, device=batch.device), embedded.new_zeros(size)
        for step in range(1, self.room(game) + 1):
            members = joined >= 0
            boundary = around.boundary(members) & going[batch]
            going = batch[boundary].bincount(minlength=size) > 0
            if not going.any():
                break
            seen = (boundary | (members & going[batch])).nonzero()[:, 0]
            closeness = torch.cat([from_seed, _diffused(members, around)], 1)[seen]
            rank, attention, vote = self._heads(embedded.index_select(0, seen) + closeness @ self.closeness)
            stop = segments.total(_log_softmax(attention, batch[seen], size).exp() * vote, batch[seen], size)
            stop = stop if step > 1 else torch.full_like(stop, -torch.inf)  # an explanation has at least one edge
            chance = _log_softmax(rank[boundary[seen]], batch[boundary], size)
            chance = chance.new_zeros(len(batch)).masked_scatter(boundary, chance)
            preference = choose(step, chance.detach(), stop.detach().sigmoid())
            added = best_nodes(preference.masked_fill(~boundary, -torch.inf), batch, size)
            grew = batch[added].bincount(minlength=size) > 0
            decision = F.logsigmoid(torch.where(grew, -stop, stop)).where(going, 0)
            likelihood = likelihood + decision + segments.total(chance * added, batch, size)
            joined, going = joined.masked_fill(added, step), grew
        return joined, likelihood

    def _heads(self, hidden: Tensor) -> tuple[Tensor, ...]:
        for weight, bias in zip(self.layers, self.biases):
            hidden = F.silu(torch.addmm(bias, hidden, weight))
        return (hidden @ self.heads).unbind(1)


def _diffused(flags: Tensor, around: Neighbours) -> Tensor:
    values = start = flags[:, None].float()
    for _ in range(_ROUNDS):
        values = torch.lerp(around.smooth(values), start, _RESTART)
    return values


class Locator(nn.Module):
    """An MLP on [graph embedding; node embedding] that gives each node a logit."""

    def __init__(self, slots: list[Slot], hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.graph, self.node = Projection(slots, hidden, generator), Projection(slots, hidden, generator)
        self.middle = uniform(hidden, _LOCATOR_WIDTH, hidden, generator)
        self.out = uniform(_LOCATOR_WIDTH, 1, 100 * _LOCATOR_WIDTH, generator)

    def forward(self, game: Game) -> Tensor:
        graphs, blocks = game.graphs, readable(game)
        whole = pooled(self.graph(blocks, len(graphs.nodes)), graphs).index_select(0, graphs.batch)
        return F.silu(F.silu(whole + self.node(blocks, len(graphs.nodes))) @ self.middle) @ self.out[:, 0]


class Grower(Scorer):
    """What RG-Explainer fits. Nodes and links are their own seeds, and need no locator."""

    def __init__(
        self, slots: list[Slot], rooted: bool, hidden: int, max_nodes: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.policy = Policy(slots, hidden, max_nodes, generator)
        self.locator = None if rooted else Locator(slots, hidden, generator)

    @torch.no_grad()
    def seeds(self, game: Game, noise: Noise) -> Tensor:
        """Flag the roots, or else each graph's best node among those with an edge."""
        graphs = game.graphs
        nobody = torch.zeros_like(graphs.batch, dtype=torch.bool)
        if self.locator is None:
            return nobody.index_fill(0, graphs.roots.flatten(), True)
        linked = nobody.index_fill(0, graphs.edge_index.flatten(), True)
        logits = self.locator(game) + ties(noise)
        return best_nodes(logits.masked_fill(~linked, -torch.inf), graphs.batch, len(graphs))
