"""How alike a method's explanations are from seed to seed."""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.metrics.metric import Columns, Metric, Values
from edgewise.metrics.runs import Answer


@dataclass(frozen=True, kw_only=True)
class Stability(Metric):
    """Over all pairs of runs: the Jaccard index of the subgraphs, and Spearman's correlation of the scores."""

    better: ClassVar[Columns] = {"subgraph stability": "higher", "rank stability": "higher"}

    def measure(self, answer: Answer) -> Values:
        runs = [answer, *(run.on(answer.ids, answer.game) for run in answer.run.repeats)]
        overlaps = [a.share(a.chosen & b.chosen, of=a.chosen | b.chosen) for a, b in combinations(runs, 2)]
        total = answer.game.graphs.total
        correlations = [
            total(a * b) / (total(a * a) * total(b * b)).sqrt() for a, b in combinations(map(_centred_ranks, runs), 2)
        ]
        return {name: torch.stack(pairs).nanmean(0) for name, pairs in zip(self.better, (overlaps, correlations))}


def _centred_ranks(answer: Answer) -> Tensor:
    """Equal scores share a rank: the mean of those that they get with ties broken one way and the other."""
    owner, counts = answer.game.graphs.player_batch, answer.game.graphs.player_counts
    ties = torch.arange(len(owner), device=owner.device)
    both = segments.ranks(answer.scores, ties, owner, counts) + segments.ranks(answer.scores, -ties, owner, counts)
    return (both - counts[owner] + 1) / counts[owner]
