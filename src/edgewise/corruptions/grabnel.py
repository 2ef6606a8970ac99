"""GRABNEL: Wan et al., Adversarial Attacks on Graph Classifiers via Bayesian Optimisation, NeurIPS 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.corruptions.labels import WLFeatures
from edgewise.corruptions.moves import MODES, repeats
from edgewise.corruptions.surrogate import Surrogate
from edgewise.corruptions.victim import Victim
from edgewise.graph import Noise
from edgewise.graph.noise import scramble
from edgewise.parts import settings

_PARENTS, _REMEMBERED = 3, 60


@dataclass(frozen=True, kw_only=True)
class Grabnel:
    batch: int = 5
    population: int = 100
    generations: int = 10
    depth: int = 1
    iterations: int = 10
    surrogate: bool = True
    carry: int = 0

    def __post_init__(self) -> None:
        settings.counts(self, "batch", "depth")
        settings.counts(self, "population", least=2 * max(self.batch, _PARENTS))
        settings.counts(self, "generations", "iterations", least=0)

    def __call__(self, victim: Victim, seed: int) -> None:
        graphs, loss = victim.moves.graphs, victim.clean_loss
        instance = victim.open.nonzero().view(-1)
        made, loss = instance.new_empty(len(instance), 0, 3), loss[instance]
        while len(instance):
            stage = _Stage(self, victim, instance, made, graphs.noise(seed).child("grabnel", made.size(1)))
            tried, losses = stage.run(loss)
            loss, best = losses.nan_to_num(-torch.inf).max(1)
            made = torch.cat([made, _rows(tried, best[:, None])], 1)
            goes_on = victim.open[instance] & (victim.move_budget[instance] > made.size(1)) & loss.isfinite()
            instance, made, loss = instance[goes_on], made[goes_on], loss[goes_on]


class _Stage:
    """The search for one more move in each listed graph, which has had the moves `made` so far."""

    def __init__(self, attack: Grabnel, victim: Victim, instance: Tensor, made: Tensor, noise: Noise) -> None:
        self.attack, self.victim, self.instance, self.made, self.noise = attack, victim, instance, made, noise
        moves = self.moves = victim.moves
        base = moves.edits(made.flatten(0, 1)).apply(moves.graphs)[0]
        self.features = WLFeatures(moves, base, attack.depth)
        self.spent = moves.keys(moves.toggles(made)).flatten()

    def run(self, base_loss: Tensor) -> tuple[Tensor, Tensor]:
        """The moves that were tried, and their losses: NaN where none was asked for."""
        queries = self.victim.queries_per_edit * MODES[self.moves.mode]
        tried = self.made.new_zeros(len(self.made), queries, 3)
        losses = base_loss.new_full((len(self.made), queries), torch.nan)
        rows = torch.arange(len(self.made), device=tried.device)
        for start in range(0, queries, self.attack.batch):
            gains, stop = losses[rows, :start] - base_loss[rows, None], min(start + self.attack.batch, queries)
            moves, usable = self._propose(self.instance[rows], tried[rows, :start], gains, stop - start)
            tried[rows, start:stop] = moves
            row, place = usable.nonzero().T
            paths = torch.cat([self.made[rows[row]], moves[row, place, None]], 1)
            trial = torch.arange(len(row), device=row.device).repeat_interleave(paths.size(1))
            losses[rows[row], start + place] = self.victim.ask(self.instance[rows[row]], paths.flatten(0, 1), trial)
            rows = rows[self.victim.open[self.instance[rows]] & usable.any(1)]
            if not len(rows):
                break
        return tried, losses

    def _propose(self, instance: Tensor, tried: Tensor, gains: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The genetic search: each graph's `count` most promising new moves, and which of them are usable."""
        size, noise = self.attack.population, Noise(self.noise.keys[instance]).child(tried.size(1))
        pool = self.moves.draw(instance[:, None].expand(-1, size), noise.columns(size))
        if not tried.size(1) or not self.attack.surrogate:
            scores = self._sift(pool, noise.columns(size).uniform("order").double(), tried)
        else:
            model = Surrogate(*self.features(tried[:, -_REMEMBERED:]), gains[:, -_REMEMBERED:], self.attack.iterations)
            pool = pool[:, : size // 2]
            scores, parents = model.improvement(*self.features(pool)), _best(tried, gains, _PARENTS)[0]
            for generation in range(self.attack.generations + 1):
                streams = noise.child("generation", generation).columns(size // 2)
                children = self.moves.mutate(_rows(parents, streams.below(parents.size(1), "parent")), streams)
                pool = torch.cat([pool, children], 1)
                scores = torch.cat([scores, model.improvement(*self.features(children))], 1)
                pool, scores = _best(pool, self._sift(pool, scores, tried), size // 2)
                parents = pool[:, :_PARENTS]
        pool, scores = _best(pool, scores, count)
        return pool, scores.isfinite()

    def _sift(self, pool: Tensor, scores: Tensor, tried: Tensor) -> Tensor:
        """The scores, with minus infinity for a move that is not allowed, is not new, or undoes an earlier one."""
        keys = self.moves.keys(self.moves.toggles(torch.cat([tried, pool], 1)))
        stale = (repeats(scramble(keys).sum(2)) | torch.isin(keys, self.spent).any(2))[:, tried.size(1) :]
        if self.attack.carry:
            l, c = self.features(torch.cat([tried, pool], 1))
            scores = torch.where(
                repeats((l * c.long()).sum(2))[:, tried.size(1) :] & (scores >= 0), scores - 1e3, scores
            )
        return scores.masked_fill(stale | ~self.moves.allowed(pool), -torch.inf)


def _rows(moves: Tensor, index: Tensor) -> Tensor:
    return moves.take_along_dim(index[..., None], 1)


def _best(moves: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    scores, order = scores.nan_to_num(-torch.inf, neginf=-torch.inf).sort(descending=True, stable=True)
    return _rows(moves, order[:, :count]), scores[:, :count]
