"""PGM-Explainer (Vu and Thai, NeurIPS 2020)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core import Game, Problem
from edgewise.errors import unknown
from edgewise.graph import Noise, segments
from edgewise.parts import settings
from edgewise.parts.method import Context, Method
from edgewise.parts.perturbation import PERTURBATIONS, Perturbed, cut_nodes
from edgewise.parts.trials import Trials

_FALLEN = 1 / 8
"""The share of the samples in which the prediction counts as having fallen."""
_ROUNDING = 1e-5
_WORTH_REHEARSING = 8
"""Passes in a round."""


@dataclass(frozen=True, kw_only=True)
class PGMExplainer(Method):
    """Perturb a random set of nodes, `samples` times. Pearson's chi-squared test gives each node a p-value for
    "was perturbed" being independent of "the prediction fell most". A second round perturbs only the nodes
    with the smallest p-values, and tests those again. Then, as in ReFine's port:

        score(u, v) = -ln(p_u p_v)

    Departures from the paper: by default, a node whose features have nothing to hide loses its edges instead;
    a node's p is the product over both rounds, so that all nodes are ranked; nodes and links are tested as
    graphs are, against the explained output alone, since the neighbours' own predictions depend on edges out
    of reach; and no Bayesian network is fitted afterwards, as the ranking does not use it.
    """

    samples: int = 500
    """In each round."""
    perturb: str = "auto"
    """The new features: "zero", "mean", "max", "swap" (a random node's), "random" (0 or 1) or "uniform" (noise
    of 5%). "edges" cuts the node's edges. "auto" is "zero" for floats and "swap" for integers, but "edges" where
    features are 0.0, absent or the same for all nodes."""
    feature_rate: float = 0.5
    cut_rate: float = 0.1
    """With `feature_rate`: the chance that a node is perturbed. Cutting half the nodes leaves little of a graph."""
    candidates: float = 0.2
    """The share of the nodes that enter the second round. With 0 there is no such round."""

    def __post_init__(self) -> None:
        settings.counts(self, "samples", least=2)
        settings.shares(self, "feature_rate", "cut_rate")
        settings.shares(self, "candidates", zero=True)
        if self.perturb not in PERTURBATIONS:
            raise unknown("perturbation", self.perturb, PERTURBATIONS)

    @property
    def name(self) -> str:
        return "pgm"

    def path(self, problem: Problem) -> str:
        return "perturbation"

    def score(self, game: Game, context: Context) -> Tensor:
        graphs, trials, noise = game.graphs, Trials(game, self.samples), game.graphs.node_noise(context.seed)
        cuts = cut_nodes(graphs, self.perturb)
        perturbed = Perturbed(trials.game, self.perturb, trials.join(cuts[None]))
        if self.samples >= _WORTH_REHEARSING * trials.width:
            perturbed.rehearse()
        chance = torch.where(cuts, self.cut_rate, self.feature_rate)
        evidence = self._test(game, trials, perturbed, chance, noise.child(1))
        if self.candidates:
            ranks = segments.ranks(evidence, noise.keys, graphs.batch, graphs.node_counts)
            chosen = ranks < self.candidates * graphs.node_counts[graphs.batch]
            evidence += self._test(game, trials, perturbed, chance * chosen, noise.child(2))
        return evidence[graphs.player_ends].sum(0)

    def _test(self, game: Game, trials: Trials, perturbed: Perturbed, chance: Tensor, noise: Noise) -> Tensor:
        """-ln p for each node, from one round."""
        everyone, margins = torch.arange(len(chance), device=chance.device), []
        flags = everyone.new_empty(self.samples, len(chance), dtype=torch.bool)
        for numbers in trials:
            streams = noise.spread(everyone, numbers[:, None])
            flags[numbers] = drawn = streams.uniform("perturbed") < chance
            outputs = perturbed(trials.join(drawn), Noise(trials.join(streams.keys)))
            margins.append(trials.split(trials.game.aim.margin(outputs), len(numbers)))
        fell = _lowest(torch.cat(margins))[:, game.graphs.batch]
        return surprise((flags & fell).count_nonzero(0), flags.count_nonzero(0), fell.count_nonzero(0), self.samples)


def _lowest(margins: Tensor) -> Tensor:
    """Flag the lowest samples in each column. Those that differ only by rounding get the same flag.

    The highest never count, so a fall that is rarer than `_FALLEN` still stands out.
    """
    margins = margins.where(~margins.isnan(), margins.nan_to_num(-torch.inf).amax(0))
    bar = margins.kthvalue(max(int(_FALLEN * len(margins)), 1), 0).values
    rounding = _ROUNDING * bar.abs().clamp(min=1)
    return (margins <= bar + rounding) & (margins < margins.amax(0) - rounding)


def surprise(both: Tensor, first: Tensor, second: Tensor, samples: int) -> Tensor:
    """-ln p of Pearson's test on 2 x 2 tables, from how often two events occurred together and at all.

    The logarithm never underflows. A constant event gets p = 1.
    """
    excess = (samples * both - first * second).float()
    spread = (first * (samples - first)).float() * (second * (samples - second))
    chi = excess.abs() * (samples / spread.clamp(min=1)).sqrt()
    return (-math.log(2) - torch.special.log_ndtr(-chi)).clamp(min=0)
