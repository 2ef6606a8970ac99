"""The candidates of one round of the search: the present subgraph with some edges exchanged."""

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.graph import Graphs, segments

_BLUR = 0.3
"""Slopes are taken up to this far inside the range of the mask, where they better foretell a whole flip."""
_MET = 0.2
"""The weight of a verdict that holds already, against 1 for one that does not."""
_RANKED, _ADJACENT = 1.0, 0.5
"""How much a high rank and touching the subgraph count, against slopes of typical size 1."""


def touched(graphs: Graphs, players: Tensor) -> Tensor:
    """Flags the roots, and the ends of the flagged players."""
    nodes = torch.zeros_like(graphs.batch, dtype=torch.bool)
    nodes[graphs.roots.flatten()] = True
    return nodes.index_fill_(0, graphs.edge_index[:, graphs.leader[players]].flatten(), True)


class Proposals:
    """`count` candidates for each listed instance. With `most`, their size may change, up to that."""

    def __init__(
        self,
        game: Game,
        instance: Tensor,
        count: int,
        inside: Tensor,
        prior: Tensor,
        needs: Tensor,
        most: Tensor | None,
        seed: int,
        number: int,
    ) -> None:
        graphs = game.graphs
        self.inside, self.noise = inside, graphs.player_noise(seed).child("search", number)
        adjacent = touched(graphs, inside)[graphs.player_ends].any(0)
        self.appeal = _RANKED * prior + _ADJACENT * adjacent
        if game.differentiable:
            self.appeal += self._slopes(game, instance, needs)

        owner = instance.repeat_interleave(count)
        self.copy = torch.arange(count, device=graphs.device).repeat(len(instance))
        noise = graphs.noise(seed).child("search", number).spread(owner, self.copy)
        size, total = graphs.total(inside.long())[owner], graphs.player_counts[owner]
        self.heat = 1.5 * noise.uniform("heat").square()
        if most is None:
            self.added = _few(size.minimum(total - size), noise.uniform("swaps"))
            self.staying = size - self.added
            return
        change = torch.where(noise.below(2, "resize") > 0, _few(size, noise.uniform("change")), 0)
        wanted = size + torch.where((noise.below(2, "grow") > 0) & (size < most[owner]), change, -change)
        wanted = wanted.minimum(most[owner]).clamp(min=1)
        room = torch.minimum(size.minimum(wanted), total - size.maximum(wanted))
        swaps = _few(room, noise.uniform("swaps")) * ((wanted == size) | (noise.below(3, "also") == 0))
        self.staying = size.minimum(wanted) - swaps
        self.added = wanted - self.staying

    def _slopes(self, game: Game, instance: Tensor, needs: Tensor) -> Tensor:
        """How much closer to both verdicts each player would bring the subgraph by being in it."""
        found = torch.zeros_like(self.appeal)
        soft = (self.inside.float() - _BLUR * self.noise.uniform("blur").square()).abs()
        for run, copies, players in game.copies(instance):
            mask, weights = soft[players].requires_grad_(), torch.where(needs[instance[run]], 1.0, _MET)
            gain = weights[:, 0] * copies.aim.lead(copies(mask)) - weights[:, 1] * copies.aim.lead(copies(1 - mask))
            if gain.requires_grad:
                slopes = torch.autograd.grad(gain.sum(), mask, materialize_grads=True)[0].nan_to_num(0, 0, 0)
                typical = copies.graphs.mean(slopes.square()).sqrt().clamp(min=1e-12)
                found[players] = (slopes / typical[copies.graphs.player_batch]).round(decimals=2)
        return found

    def __call__(self, run: slice, union: Graphs, players: Tensor) -> Tensor:
        owner, inside = union.player_batch, self.inside[players]
        luck = self.noise.spread(players, self.copy[run][owner]).uniform().logit()
        keys = (self.appeal[players] + self.heat[run][owner] * luck).double()
        side = 2 * owner + inside
        order = (side - (0.5 + keys.atan() / 4)).argsort(stable=True)  # by side, and the best first
        rank = torch.empty_like(order).scatter_(0, order, segments.positions(side[order], side.bincount()))
        return rank < torch.stack([self.added[run], self.staying[run]], 1).flatten()[side]


def _few(most: Tensor, uniform: Tensor) -> Tensor:
    """A number from 1 to `most`, most often a small one; 0 where that is 0."""
    return ((most + 1) ** uniform.pow(1.5)).long().minimum(most)
