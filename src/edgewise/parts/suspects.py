"""From unusual edges to suspects: those among them that decide the prediction."""

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.core.verdict import Suspects
from edgewise.graph import segments
from edgewise.parts.signals import occlusion

_TRIED = 32
"""Unusual edges per instance that are tested one by one."""


def find_suspects(game: Game, unusual_scores: Tensor, unusual: Tensor, scores: Tensor, seed: int) -> Suspects:
    """If the prediction changes without all unusual edges, name the fewest of them found to change it too.

    They are taken in order of what deleting each one costs. Nodes always stay: an edge was planted, not a node.
    """
    graphs, game = game.graphs, _keeping_nodes(game)
    guilty = unusual & game.aim.changed(game(~unusual))[graphs.player_batch]
    if guilty.any():
        costs = torch.full_like(scores, -torch.inf).masked_fill(guilty, torch.finfo().min)
        tried = (guilty & (graphs.ranks(scores.masked_fill(~guilty, -torch.inf), seed) < _TRIED)).nonzero().view(-1)
        costs[tried] = (occlusion(game, tried) * unusual_scores[tried]).float().nan_to_num(0, 0, 0)
        ranks, counts = graphs.ranks(costs, seed), graphs.total(guilty.long())
        instance, last = segments.expand(counts.clamp(max=_TRIED))
        changed = torch.cat(
            [
                copies.aim.changed(copies(ranks[players] > last[run][copies.graphs.player_batch]))
                for run, copies, players in game.copies(instance)
            ]
        )
        guilty = ranks < counts.scatter_reduce(0, instance[changed], last[changed] + 1, "amin")[graphs.player_batch]
    return Suspects(unusual_scores, unusual, guilty, game.aim.predict(game(~guilty)))


def _keeping_nodes(game: Game) -> Game:
    other = game.on(game.graphs)
    other.drop_isolated, other.whole, other.aim = False, game.whole, game.aim
    return other
