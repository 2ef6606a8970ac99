"""The candidates of one round of the search: the present subgraph with some edges exchanged."""

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.graph import Graphs, Noise, segments
from edgewise.parts.candidates import Candidates

_BLUR = 0.3
"""Slopes are taken up to this far inside the range of the mask, where they better foretell a whole flip."""
_MET = 0.2
"""The weight of a verdict that holds already, against 1 for one that does not."""
_RANKED, _ADJACENT = 1.0, 0.5
"""How much a high rank and touching the subgraph count, against slopes of typical size 1."""
_COMPACT = 2.0
"""On that scale, the worth of each node less in what the subgraph leaves behind."""
_SHORTLIST = 64
"""Edges outside the subgraph that may enter in one round, beyond as many as it has."""


def propose(
    game: Game,
    active: Tensor,
    count: int,
    inside: Tensor,
    prior: Tensor,
    needs: Tensor,
    most: Tensor | None,
    seed: int,
    number: int,
) -> Candidates:
    """`count` candidates for each active instance. With `most`, their size may change, up to that."""
    graphs, chosen = game.graphs, active.nonzero().view(-1)
    player_noise = graphs.player_noise(seed).child("search", number)
    appeal = _RANKED * prior + _ADJACENT * _adjacent(graphs, inside)
    if game.differentiable:
        soft = (inside.float() - _BLUR * player_noise.uniform("blur").square()).abs()
        appeal += _slopes(game, chosen, soft, torch.where(needs, 1.0, _MET))

    instance, sizes = chosen.repeat_interleave(count), graphs.total(inside.long())
    copy = torch.arange(count, device=graphs.device).repeat(len(chosen))
    noise = graphs.noise(seed).child("search", number).spread(instance, copy)
    limits = sizes[instance], graphs.player_counts[instance], None if most is None else most[instance]
    quotas = torch.stack(_added_and_staying(*limits, noise), 1).flatten()

    players = active[graphs.player_batch].nonzero().view(-1)
    side = 2 * graphs.player_batch[players] + inside[players]
    players = players[_ranks(appeal[players], side) < (sizes + _SHORTLIST)[side // 2]]
    places, owner = segments.members(graphs.player_batch[players].bincount(minlength=len(game)), instance)
    players, heat = players[places], 1.5 * noise.uniform("heat").square()
    luck = player_noise.spread(players, copy[owner]).uniform().logit()
    keys, side = appeal[players], 2 * owner + inside[players]
    if game.drop_isolated:  # slopes do not foresee the loss of a node, so every other candidate ignores them
        keys = torch.where(copy[owner] % 2 == 0, keys, -_COMPACT * _held_by_the_rest(graphs, inside)[players])
    taken = _ranks(keys + heat[owner] * luck, side) < quotas[side]
    return Candidates(instance, players[taken], owner[taken])


def _adjacent(graphs: Graphs, inside: Tensor) -> Tensor:
    """Flags the players that touch a root or the subgraph."""
    nodes = torch.zeros_like(graphs.batch, dtype=torch.bool)
    nodes[graphs.roots.flatten()] = True
    nodes[graphs.player_ends[:, inside].flatten()] = True
    return nodes[graphs.player_ends].any(0)


def _held_by_the_rest(graphs: Graphs, inside: Tensor) -> Tensor:
    """How many of each player's ends have another player that is outside the subgraph."""
    degrees = graphs.player_ends[:, ~inside].flatten().bincount(minlength=len(graphs.batch))
    return (degrees[graphs.player_ends] > ~inside).sum(0)


def _slopes(game: Game, instances: Tensor, soft: Tensor, weights: Tensor) -> Tensor:
    """How much closer to both verdicts each player would bring the subgraph by being in it."""
    found, everything = torch.zeros_like(soft), slice(None)
    copies = ((instances[run], part, players) for run, part, players in game.copies(instances))
    for chosen, part, players in [(everything, game, everything)] if game.replays_faster(instances) else copies:
        mask = soft[players].clone().requires_grad_()
        gain = weights[chosen, 0] * part.aim.lead(part(mask)) - weights[chosen, 1] * part.aim.lead(part(1 - mask))
        if gain.requires_grad:
            slopes = torch.autograd.grad(gain.sum(), mask, materialize_grads=True)[0].nan_to_num(0, 0, 0)
            typical = part.graphs.mean(slopes.square()).sqrt().clamp(min=1e-12)
            found[players] = (slopes / typical[part.graphs.player_batch]).round(decimals=2)
    return found


def _added_and_staying(size: Tensor, total: Tensor, most: Tensor | None, noise: Noise) -> tuple[Tensor, Tensor]:
    """How many players each candidate takes from outside the subgraph, and from inside."""
    if most is None:
        added = _few(size.minimum(total - size), noise.uniform("swaps"))
        return added, size - added
    change = torch.where(noise.below(2, "resize") > 0, _few(size, noise.uniform("change")), 0)
    wanted = size + torch.where((noise.below(2, "grow") > 0) & (size < most), change, -change)
    wanted = wanted.minimum(most).clamp(min=1)
    room = torch.minimum(size.minimum(wanted), total - size.maximum(wanted))
    swaps = _few(room, noise.uniform("swaps")) * ((wanted == size) | (noise.below(3, "also") == 0))
    staying = size.minimum(wanted) - swaps
    return wanted - staying, staying


def _ranks(keys: Tensor, group: Tensor) -> Tensor:
    """Each item's rank in its group, from 0 for the highest key. The groups may be interleaved."""
    order = (group - (0.5 + keys.double().atan() / 4)).argsort(stable=True)
    return torch.empty_like(order).scatter_(0, order, segments.positions(group[order], group.bincount()))


def _few(most: Tensor, uniform: Tensor) -> Tensor:
    """A number from 1 to `most`, most often a small one; 0 where that is 0."""
    return ((most + 1) ** uniform.pow(1.5)).long().minimum(most)
