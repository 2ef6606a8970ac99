"""Search for a subgraph that is sufficient and necessary, judging candidates by deletion or by masks that equal it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.errors import InputError
from edgewise.graph import segments
from edgewise.parts import settings
from edgewise.parts.candidates import Candidates
from edgewise.parts.proposals import propose

_SOLVED = 3
"""A subgraph's grade is 2 if it is sufficient, plus 1 if it is necessary."""
_SAFETY, _TIDINESS, _THRIFT = 0.02, 0.02, 0.1
"""In units of an instance's largest lead: the lead to aim for, and the worth of quality and of a small size."""

_TRIAL_ROUNDS, _OUT_OF_REACH, _MEMORY = 4, 0.2, 0.8
"""When to start giving up, at what shortfall, and how much of a past round's pace still counts."""


@dataclass(frozen=True, kw_only=True)
class Search:
    """A local search that starts from the best-ranked edges and exchanges a few at a time.

    Of all that it tries, it returns the subgraph with the best verdict: sufficient and necessary, else
    sufficient, else necessary. Among those it takes the smallest, then the most connected and best ranked.
    """

    rounds: int = 30
    candidates: int = 8
    """Per instance and round."""
    patience: int = 2
    """Rounds without a better subgraph, after which an instance with both verdicts is done."""

    def __post_init__(self) -> None:
        settings.counts(self, "rounds", least=0)
        settings.counts(self, "candidates", "patience")

    def __call__(self, game: Game, scores: Tensor, sizes: Tensor | None, seed: int) -> Tensor:
        """A flag per player: `sizes` of them in each instance, or with None as few as it can find."""
        graphs, ranks = game.graphs, game.graphs.ranks(scores, seed)
        counts, free = graphs.player_counts, sizes is None
        if game.differentiable and graphs.roots.numel():
            game.rehearse()  # most of a crop is idle, and a replay leaves it out
        walk = _Walk(game, 1 - ranks / counts[graphs.player_batch])
        instance, starts = _ladder(counts) if sizes is None else (torch.arange(len(game), device=ranks.device), sizes)
        (owner, place), first = segments.expand(starts), segments.starts(counts)
        by_rank = (first[graphs.player_batch] + ranks).argsort()
        walk.step(Candidates(instance, by_rank[first[instance][owner] + place], owner), free)
        size = graphs.total(walk.best.long())
        active = (counts > 1) if free else (size > 0) & (size < counts) & (walk.grade < _SOLVED)
        effort = 2 if game.drop_isolated else 1  # half of the candidates then go without slopes
        rounds, width = effort * self.rounds, effort * self.candidates
        stall = effort * (3 if free else 6) * self.patience
        for number in range(rounds):
            solved, size = walk.grade == _SOLVED, graphs.total(walk.best.long())
            active &= ~(solved & ((walk.idle >= self.patience) | (size == 1 if free else False)))
            # Give up where the walk stands still, or where at its recent pace it could never arrive. The loss of
            # a node is a leap, which no pace foretells.
            hopeless = walk.peak + walk.pace * (rounds - number) < -_OUT_OF_REACH
            active &= (walk.stuck < stall) & ~(hopeless & (number >= _TRIAL_ROUNDS and not game.drop_isolated))
            if not active.any():
                break
            most = torch.where(solved, size - 1, counts) if free else None
            walk.step(propose(game, active, width, walk.at, walk.prior, walk.needs, most, seed, number), free)
        return walk.best


def as_search(value: object) -> Search | None:
    """`search=True` stands for the default settings."""
    if isinstance(value, Search):
        return value
    if isinstance(value, bool):
        return Search() if value else None
    raise InputError(f"search must be True, False or a Search, not {value!r}.")


def _ladder(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Instances with sizes that grow by half at a time, up to all of the players."""
    instance, rung = segments.expand(((counts + 1).log() / torch.tensor(1.5).log()).ceil().long().clamp(min=2) - 1)
    return instance, ((1.5 ** (rung + 2)).ceil().long() - 1 - (rung == 0).long()).minimum(counts[instance])


class _Walk:
    """For each instance, the subgraph that the search stands at, and the best one that it has seen."""

    def __init__(self, game: Game, prior: Tensor) -> None:
        self.game, self.prior = game, prior
        self.at, self.best = (torch.zeros_like(prior, dtype=torch.bool) for _ in range(2))
        leads = torch.stack([game.aim.lead(game.whole), game.aim.lead(game(self.at))])
        self.scale = leads.nan_to_num(0, 0, 0).abs().amax(0).clamp(min=1e-6)
        lowest = torch.full_like(self.scale, -torch.inf, dtype=torch.float64)
        self.height, self.peak, self.merit = lowest.clone(), lowest.clone(), lowest
        self.pace = torch.zeros_like(lowest)
        self.grade, self.idle, self.stuck = (torch.zeros_like(lowest, dtype=torch.long) for _ in range(3))
        self.needs = torch.ones(len(game), 2, dtype=torch.bool, device=prior.device)
        """Whether the subgraph `at` falls short of sufficiency, and of necessity."""

    def step(self, tried: Candidates, free: bool) -> None:
        graphs, instance, (leads, size, quality) = self.game.graphs, tried.instance, self._judge(tried)
        counts = graphs.player_counts
        grade = 2 * (leads[:, 0] > 0) + (leads[:, 1] > 0)
        merit = (grade * (counts[instance] + 1) - size) + quality.double() / 2
        short = (_SAFETY - leads).clamp(min=0)
        height = _TIDINESS * quality - _THRIFT * size / counts[instance].clamp(min=1) - 2 * short[:, 0] - short[:, 1]
        height = height.double().round(decimals=4)  # rounding errors, which vary with the chunk, must not steer

        def adopt(subgraph: Tensor, wins: Tensor) -> Tensor:
            subgraph &= instance[wins].bincount(minlength=len(counts)).eq(0).index_select(0, graphs.player_batch)
            subgraph[tried.players[wins[tried.owner]]] = True
            return instance[wins]

        top = _first_best(height, instance, len(counts))
        self.stuck[instance[top]] = (self.stuck[instance[top]] + 1) * (height[top] <= self.peak[instance[top]])
        rise = (height[top] - self.peak[instance[top]]).clamp(min=0).nan_to_num(posinf=0)
        self.pace[instance[top]] = rise.maximum(_MEMORY * self.pace[instance[top]])
        self.peak[instance[top]] = self.peak[instance[top]].maximum(height[top])
        # After a few rounds without a new peak, step down to leave it.
        moves = top & ((height > self.height[instance]) | (self.stuck[instance] % 3 == 2))
        moved = adopt(self.at, moves)
        self.height[moved], self.needs[moved] = height[moves], short[moves] > 0

        wins = _first_best(merit, instance, len(counts)) & (merit > self.merit[instance])
        won = adopt(self.best, wins)
        self.idle += 1
        self.merit[won], self.grade[won], self.idle[won] = merit[wins], grade[wins], 0
        if free:  # go on from a solution to the best of the smaller candidates, however it does
            solved = adopt(self.at, wins & (grade == _SOLVED))
            self.height[solved], self.stuck[solved], self.needs[solved] = -torch.inf, 0, True

    def _judge(self, tried: Candidates) -> tuple[Tensor, Tensor, Tensor]:
        """Each candidate's leads toward the two verdicts, its size and its quality."""
        graphs, aim, (kept, removed) = self.game.graphs, self.game.aim[tried.instance], tried.outputs(self.game)
        leads = torch.stack([aim.lead(kept), -aim.lead(removed)], 1) / self.scale[tried.instance, None]
        size = tried.total(torch.ones_like(tried.owner))
        # For a given number of edges, fewer nodes mean fewer pieces.
        spread = tried.node_counts(graphs) / (2 * size + graphs.roots.size(1)).clamp(min=1)
        quality = (tried.total(self.prior[tried.players]) / size.clamp(min=1) + 1 - spread) / 2
        return leads.nan_to_num(-1e3, 1e3, -1e3), size, quality


def _first_best(values: Tensor, instance: Tensor, count: int) -> Tensor:
    order = torch.arange(len(values), device=values.device)
    return segments.ranks(values, order, instance, instance.bincount(minlength=count)) == 0
