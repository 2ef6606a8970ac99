"""Several tries at growing a set in each instance of a minibatch, side by side, and their rewards."""

import sys
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from edgewise.core import Game
from edgewise.core.readout import read_out
from edgewise.graph import Noise, segments
from edgewise.parts.growth_policy import Choice, best_nodes, ties
from edgewise.parts.neighbours import Neighbours
from edgewise.parts.trials import Trials

_BALL = 3


def likeliest(noise: Noise, batch: Tensor) -> Choice:
    """The policy's best node, until it would rather stop."""
    jitter = ties(noise)
    return lambda step, chance, stop: (chance + jitter).masked_fill(stop[batch] > 0.5, -torch.inf)


def following(order: Tensor, in_order: bool) -> Choice:
    """Take the nodes of a given episode: in its order, or in the one that the policy likes best."""
    return lambda step, chance, stop: chance.masked_fill(order != step if in_order else order < 0, -torch.inf)


@dataclass(frozen=True)
class Costs:
    """The weights of the reward's terms, beside that of the prediction's loss."""

    size: float
    depth: float
    distance: float


class Episodes:
    """`count` copies of a game, one after another. Values per node and per instance follow that layout."""

    def __init__(self, game: Game, count: int, costs: Costs, noise: Noise) -> None:
        # What is learned must not depend on the chunk size, so all copies share a pass. A graph always
        # loses the nodes outside a set, as in the paper; a model for nodes or links may need to keep them.
        unsplit = replace(game, limit=sys.maxsize, drop_isolated=game.drop_isolated or not game.graphs.roots.numel())
        self.original, self.count, self.costs, self.game = game, count, costs, Trials(unsplit, count).game
        self.around = Neighbours(self.game.graphs)
        self.noise = Noise(noise.columns(count).keys.T.flatten())
        self.node_noise = self.noise.spread(self.around.batch, self.game.graphs.node_ids)

    def sampled(self, step: int, chance: Tensor, stop: Tensor) -> Tensor:
        """The choice that draws from the policy, by the Gumbel-max trick."""
        gumbel = -(-self.node_noise.uniform("next", step).log()).log()
        return (chance + gumbel).masked_fill((self.noise.uniform("stop", step) < stop)[self.around.batch], -torch.inf)

    def random_seeds(self) -> Tensor:
        """Flag one node with an edge in each copy."""
        draws = self.node_noise.uniform("seed").masked_fill(self.around.degree == 0, -torch.inf)
        return best_nodes(draws, self.around.batch, self.around.size)

    def balls(self, seeds: Tensor) -> Tensor:
        """Each node's distance from its seed, or -1 beyond three hops."""
        hops = self.around.hops(seeds, _BALL)
        return hops.masked_fill(hops > _BALL, -1)

    def breadth_first(self, seeds: Tensor, steps: int) -> Tensor:
        """Random breadth-first episodes within the balls, of 1 to `steps` steps."""
        graphs, hops = self.game.graphs, self.balls(seeds)
        nearest_first = -hops.masked_fill(hops <= 0, _BALL + 1)
        order = 1 + segments.ranks(nearest_first, self.node_noise.child("order").keys, graphs.batch, graphs.node_counts)
        room = segments.total((hops > 0).long(), graphs.batch, len(graphs)).clamp(1, steps)
        taken = (hops > 0) & (order <= 1 + self.noise.below(room, "length")[graphs.batch])
        return order.where(taken, seeds.long() - 1)

    def rewards(self, joined: Tensor) -> Tensor:
        """A row per copy and a column per instance. A graph is cut down to the set; a neighbourhood keeps its nodes."""
        game, costs, members = self.game, self.costs, joined >= 0
        inside = members[self.around.ends].all(0)
        outputs, vectors = read_out(game, inside)
        whole = read_out(self.original, inside.new_ones(self.original.players))[1].repeat(self.count, 1)
        distance = (vectors - whole).norm(dim=1) / whole.norm(dim=1).clamp(min=1e-12)
        hops = self.around.hops(joined == 0, int(joined.max()))
        depth = scatter(hops * members, self.around.batch, dim_size=len(game), reduce="max")
        cost = costs.size * game.graphs.total(inside.float()) + costs.depth * depth + costs.distance * distance
        rewards = -(game.aim.loss(outputs) + cost).float().view(self.count, -1)
        # A set for which the model has no answer counts as the worst of its instance.
        worst = rewards.nan_to_num(0.0, 0.0, 0.0).amin(0)
        return rewards.where(rewards.isfinite(), worst)

    def best(self, joined: Tensor) -> Tensor:
        """The most rewarded episode of each instance, in the layout of the original game."""
        winner = self.rewards(joined).argmax(0)[self.original.graphs.batch]
        return joined.view(self.count, -1).gather(0, winner[None])[0]
