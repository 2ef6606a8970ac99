"""PGM-Explainer (Vu and Thai, NeurIPS 2020)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.errors import UnsupportedError, unknown
from edgewise.graph import Noise, segments
from edgewise.parts import settings
from edgewise.parts.method import Context, Method
from edgewise.parts.perturbation import REPLACEMENTS, has_features, perturbed
from edgewise.parts.trials import Trials

_FALLEN = 1 / 8
"""The share of the samples in which the prediction counts as having fallen."""
_ROUNDING = 1e-5


@dataclass(frozen=True, kw_only=True)
class PGMExplainer(Method):
    """Perturb each node's features with probability 1/2, `samples` times. Pearson's chi-squared test gives
    each node a p-value for "was perturbed" being independent of "the prediction fell most". A second round
    perturbs only the nodes with the smallest p-values, and tests those again. Then, as in ReFine's port:

        score(u, v) = -ln(p_u p_v)

    Departures from the paper: a node's p is the product over both rounds, so that all nodes are ranked; nodes
    and links are tested as graphs are, against the explained output alone; and no Bayesian network is fitted
    afterwards, as the ranking does not use it.
    """

    samples: int = 500
    """In each round."""
    perturb: str = "zero"
    candidates: float = 0.2
    """The share of the nodes that enter the second round. With 0 there is no such round."""

    def __post_init__(self) -> None:
        settings.counts(self, "samples", least=2)
        settings.shares(self, "candidates", zero=True)
        if self.perturb not in (known := [*REPLACEMENTS, "edges"]):
            raise unknown("perturbation", self.perturb, known)

    @property
    def name(self) -> str:
        return "pgm"

    def path(self, problem: object) -> str:
        return "deletion" if self.perturb == "edges" else "features"

    def score(self, game: Game, context: Context) -> Tensor:
        if self.perturb != "edges" and not has_features(game):
            raise UnsupportedError(
                "pgm perturbs node features, and these graphs have none. PGMExplainer(perturb='edges') cuts a "
                "node's edges instead."
            )
        graphs, trials, noise = game.graphs, Trials(game, self.samples), game.graphs.node_noise(context.seed)
        evidence = self._test(game, trials, torch.ones_like(graphs.batch, dtype=torch.bool), noise.child(1))
        if self.candidates:
            ranks = segments.ranks(evidence, noise.keys, graphs.batch, graphs.node_counts)
            chosen = ranks < self.candidates * graphs.node_counts[graphs.batch]
            evidence += self._test(game, trials, chosen, noise.child(2))
        return evidence[graphs.edge_index[:, graphs.leader]].sum(0)

    def _test(self, game: Game, trials: Trials, eligible: Tensor, noise: Noise) -> Tensor:
        """-ln p for each node, from one round."""
        everyone = torch.arange(len(eligible), device=eligible.device)

        def draw(numbers: Tensor) -> tuple[Tensor, Noise]:
            streams = noise.spread(everyone, numbers[:, None])
            return (streams.keys < 0) & eligible, streams

        margins = []
        for numbers in trials:
            flags, streams = draw(numbers)
            outputs = perturbed(trials.game, trials.join(flags), self.perturb, Noise(trials.join(streams.keys)))
            margins.append(trials.split(trials.game.aim.margin(outputs), len(numbers)))
        fell = _lowest(torch.cat(margins))
        hit, both = torch.zeros_like(everyone), torch.zeros_like(everyone)
        for numbers in trials:  # drawn again, since a table of samples by nodes could be huge
            flags = draw(numbers)[0]
            hit += flags.sum(0)
            both += (flags & fell[numbers][:, game.graphs.batch]).sum(0)
        return surprise(both, hit, fell.sum(0)[game.graphs.batch], self.samples)


def _lowest(margins: Tensor) -> Tensor:
    """Flag the lowest samples in each column. Those that differ only by rounding get the same flag."""
    margins = margins.nan_to_num(torch.inf)
    bar = margins.kthvalue(max(int(_FALLEN * len(margins)), 1), 0).values
    return margins <= bar + _ROUNDING * bar.abs().clamp(min=1)


def surprise(both: Tensor, first: Tensor, second: Tensor, samples: int) -> Tensor:
    """-ln p of Pearson's test on 2 x 2 tables, from how often two events occurred together and at all.

    The logarithm never underflows. A constant event gets p = 1.
    """
    excess = (samples * both - first * second).float()
    spread = (first * (samples - first)).float() * (second * (samples - second))
    chi = excess.abs() * (samples / spread.clamp(min=1)).sqrt()
    return (-math.log(2) - torch.special.log_ndtr(-chi)).clamp(min=0)
