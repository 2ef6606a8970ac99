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

_PARENTS = 3
_REMEMBERED = 80
"""The surrogate fits this many of a stage's latest queries, as its cost is cubic in their number."""


@dataclass(frozen=True, kw_only=True)
class Grabnel:
    """A black-box attack that makes one move per stage, and stops when the prediction changes.

    It raises the loss l = -(log-odds of the clean prediction). A stage queries a batch of random moves. It then
    fits l ~ w . (Weisfeiler-Lehman label counts) by sparse Bayesian regression, queries the moves that a genetic
    search finds to have the greatest expected improvement, and fits again, until its queries are spent. Its
    best move stays. All graphs of a chunk go through the stages together, each with a surrogate of its own.

    Departures from the paper and its code:

    - The edit budget is a share of the edges, not of the node pairs. The attack is on the model's prediction,
      not on a label, and is untargeted. There are no limits on hops or on connectivity.
    - The loss compares the predicted class with all others together, not with the runner-up. For two classes
      that is the same. For regression it is the change of the value.
    - Labels are discrete, with one round. Features and losses are differences from the stage's base graph,
      where the authors scale features to [0, 1] and centre the losses. Each stage starts a new surrogate,
      which sees its last 80 queries and gets a fixed number of updates, not a test for convergence.
    - The predictive variance is the textbook one, plus a term for labels that no query has shown. The authors
      add 1e5 to it and ignore such labels.
    - A move with the same features as an earlier one ranks last: the surrogate cannot tell the two apart.
    - Parents are chosen by expected improvement, mutations keep to the mode, and no move undoes an earlier one.
      The search has 3 generations, which did as well as 10. There is no abort after 200 queries without progress.

    Args:
        batch: Queries between fits. A batch that covers the stage gives greedy random search, without surrogate.
        population, generations: The size of the genetic search, which costs no queries.
        iterations: Updates of the surrogate's precisions in each fit.
    """

    batch: int = 5
    population: int = 100
    generations: int = 3
    iterations: int = 10

    def __post_init__(self) -> None:
        settings.counts(self, "batch")
        settings.counts(self, "population", least=2 * max(self.batch, _PARENTS))
        settings.counts(self, "generations", "iterations", least=0)

    def __call__(self, victim: Victim, seed: int) -> None:
        instance, noise = victim.open.nonzero().view(-1), victim.moves.graphs.noise(seed)
        made, loss = instance.new_empty(len(instance), 0, 3), victim.clean_loss[instance]
        while len(instance):
            tried, losses = _Stage(self, victim, instance, made, noise.child("grabnel", made.size(1))).run(loss)
            loss, best = losses.nan_to_num(-torch.inf).max(1)
            made = torch.cat([made, _rows(tried, best[:, None])], 1)
            goes_on = victim.open[instance] & (victim.move_budget[instance] > made.size(1)) & loss.isfinite()
            instance, made, loss = instance[goes_on], made[goes_on], loss[goes_on]


class _Stage:
    """The search for one more move in each listed graph, which has had the moves `made` so far.

    A candidate is a move followed by two hashes: of the pairs that it toggles, and of its features.
    """

    def __init__(self, attack: Grabnel, victim: Victim, instance: Tensor, made: Tensor, noise: Noise) -> None:
        self.attack, self.victim, self.instance, self.made, self.noise = attack, victim, instance, made, noise
        moves = self.moves = victim.moves
        self.features = WLFeatures(moves, moves.edits(made.flatten(0, 1)).apply(moves.graphs)[0])
        self.spent = moves.keys(moves.toggles(made)).flatten()

    def run(self, base_loss: Tensor) -> tuple[Tensor, Tensor]:
        """The moves that were tried, and their losses: NaN where none was asked for."""
        queries = self.victim.queries_per_edit * MODES[self.moves.mode]
        tried = self.made.new_zeros(len(self.made), queries, 5)
        losses = base_loss.new_full((len(self.made), queries), torch.nan)
        rows = torch.arange(len(self.made), device=tried.device)
        for start in range(0, queries, self.attack.batch):
            gains, stop = losses[rows, :start] - base_loss[rows, None], min(start + self.attack.batch, queries)
            pool, scores = self._search(self.instance[rows], tried[rows, :start], gains)
            tried[rows, start:stop], usable = pool[:, : stop - start], scores[:, : stop - start].isfinite()
            row, place = usable.nonzero().T
            paths = torch.cat([self.made[rows[row]], pool[row, place, None, :3]], 1)
            trial = torch.arange(len(row), device=row.device).repeat_interleave(paths.size(1))
            losses[rows[row], start + place] = self.victim.ask(self.instance[rows[row]], paths.flatten(0, 1), trial)
            rows = rows[self.victim.open[self.instance[rows]] & usable.any(1)]
            if not len(rows):
                break
        return tried[..., :3], losses

    def _search(self, instance: Tensor, tried: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        """The genetic search: each graph's most promising candidates, best first, with their scores."""
        half, noise = self.attack.population // 2, Noise(self.noise.keys[instance]).child(tried.size(1))
        if not tried.size(1):
            return _select(*self._rate(self._draw(instance, noise, 2 * half), None), tried, half)
        model = Surrogate(*self.features(tried[:, -_REMEMBERED:, :3]), gains[:, -_REMEMBERED:], self.attack.iterations)
        pool, scores = self._rate(self._draw(instance, noise, half), model)
        parents = _rows(tried, _order(gains.nan_to_num(-torch.inf), _PARENTS))
        for generation in range(self.attack.generations + 1):
            streams = noise.child("generation", generation).columns(half)
            chosen = _rows(parents[..., :3], streams.below(parents.size(1), "parent"))
            children, rated = self._rate(self.moves.mutate(chosen, streams), model)
            pool, scores = _select(torch.cat([pool, children], 1), torch.cat([scores, rated], 1), tried, half)
            parents = pool[:, :_PARENTS]
        return pool, scores

    def _draw(self, instance: Tensor, noise: Noise, count: int) -> Tensor:
        return self.moves.draw(instance[:, None].expand(-1, count), noise.columns(count))

    def _rate(self, moves: Tensor, model: Surrogate | None) -> tuple[Tensor, Tensor]:
        """Candidates and their scores: minus infinity for a move that is not allowed or undoes an earlier one."""
        keys, (labels, counts) = self.moves.keys(self.moves.toggles(moves)), self.features(moves)
        valid = self.moves.allowed(moves) & ~torch.isin(keys, self.spent).any(2)
        hashes = torch.stack([scramble(keys).sum(2), (labels * counts.long()).sum(2)], 2) * valid[..., None]
        # Single precision makes exact ties of scores that differ only by the order of a sum.
        scores = model.improvement(labels, counts).float() if model else valid.float()
        return torch.cat([moves, hashes], 2), scores.masked_fill(~valid, -torch.inf)


def _select(pool: Tensor, scores: Tensor, tried: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The best candidates. Repeats of a move are ruled out, and repeats of its features come last."""
    again, alike = repeats(torch.cat([tried, pool], 1)[..., 3:].permute(2, 0, 1))[..., tried.size(1) :]
    scores = scores.masked_fill(again, -torch.inf)
    order = _order(torch.where(alike, scores.double() - 1e6, scores), count)
    return _rows(pool, order), scores.gather(1, order)


def _order(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True)[:, :count]


def _rows(moves: Tensor, index: Tensor) -> Tensor:
    return moves.take_along_dim(index[..., None], 1)
