"""The three kinds of evidence that the default method weighs. Each gives a value per player, from 0 to 1."""

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.core.activations import first_input
from edgewise.core.votes import Votes
from edgewise.graph import segments
from edgewise.parts.slopes import slopes

_PATH = (0.125, 0.375, 0.625, 0.875)
_OCCLUDED = 128


def reliance(game: Game) -> Tensor | None:
    """How strongly the prediction depends on an edge's two ends. None if that cannot be read.

    Gradients flow along every edge, so a node's is shared out among its edges: else hubs would always lead.
    """
    if (found := first_input(game)) is None:
        return None
    graphs = game.graphs
    degrees = graphs.player_ends.flatten().bincount(minlength=len(graphs.batch))
    shares = torch.where(degrees > 0, found[1].float().norm(dim=1) / degrees, 0)
    return _relative(shares, graphs.batch, len(graphs)).sqrt()[graphs.player_ends].mean(0)


def agreement(game: Game, votes: Votes) -> Tensor | None:
    """How far the model, asked at an edge's two ends alone, gives the explained answer."""
    if (outputs := votes(game)) is None:
        return None
    graphs, aim = game.graphs, game.aim[game.graphs.batch]
    support = aim.support(outputs).nan_to_num(0, 0, 0)
    lowest = -segments.highest(-support, graphs.batch, len(graphs))
    standing = _relative(support - lowest[graphs.batch], graphs.batch, len(graphs))
    belief = aim.margin(outputs).nan_to_num(-torch.inf).sigmoid()
    return (0.6 * standing[graphs.player_ends].mean(0) + 0.4 * belief[graphs.player_ends].amin(0)).float()


def effects(game: Game, first: Tensor | None, seed: int) -> tuple[Tensor, Tensor]:
    """What each edge itself does to the prediction: in its favour, and either way.

    With masks, these are mean slopes as all edges fade in. Without, they are what deleting the edge costs,
    measured for the edges that score highest in `first`.
    """
    graphs = game.graphs
    if game.differentiable:
        game.rehearse()
        found = torch.stack([slopes(game, torch.full((game.players,), at, device=graphs.device)) for at in _PATH])
    else:
        found = torch.zeros(1, game.players, device=graphs.device)
        tried = (graphs.ranks(found[0] if first is None else first, seed) < _OCCLUDED).nonzero().view(-1)
        found[0, tried] = occlusion(game, tried).float()
    sizes = torch.stack([_relative(row.abs(), graphs.player_batch, len(graphs)) for row in found])
    return _relative(found.mean(0), graphs.player_batch, len(graphs)).clamp(min=0).sqrt(), sizes.mean(0).sqrt()


def occlusion(game: Game, players: Tensor) -> Tensor:
    """The support that is lost by really deleting each listed player alone."""
    instance = game.graphs.player_batch[players]
    lost = game.aim.support(game.whole)[instance]  # filled in place: thousands of small results fragment the heap
    for run, copies, copied in game.copies(instance):
        lost[run] -= copies.aim.support(copies(copied != players[run][copies.graphs.player_batch]))
    return lost


def _relative(values: Tensor, owner: Tensor, count: int) -> Tensor:
    """Scaled by the largest size in each instance."""
    values = values.nan_to_num(0, 0, 0)
    return values / segments.highest(values.abs(), owner, count)[owner].clamp(min=1e-30)
