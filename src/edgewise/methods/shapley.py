"""Sampled Shapley values of edges, as in GNNShap (Akkas and Azad, The Web Conference 2024)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.parts import settings
from edgewise.parts.method import Context, Method
from edgewise.parts.shapley_kernel import Coalitions
from edgewise.parts.trials import Trials

_SAMPLES_PER_PLAYER = 4
"""A coalition and its complement give one equation. With under two a player, least squares fits noise."""
_MOST_SOLVED = 2048
"""Least squares takes memory by the square of the players, and time by the cube."""


@dataclass(frozen=True, kw_only=True)
class Shapley(Method):
    """With v(z) the support when only the edges in coalition z are left, the scores phi solve:

        minimise  sum_z w(z) (v(z) - v(none) - z . phi)^2   subject to   sum(phi) = v(all) - v(none)

    where w is the Shapley kernel. If all 2^P - 2 coalitions fit in `samples`, these are the exact values.

    Departures from the paper: the players are undirected edges, of graphs and links as well as nodes, and v
    is log-odds. Where the players are too many for least squares, the sampled Gram matrix gives way to its
    expectation, a multiple of the identity. That estimate is noisier, but it is unbiased at any number of
    samples, keeps the sum, and takes time and memory linear in the players.
    """

    samples: int = 2000

    def __post_init__(self) -> None:
        settings.counts(self, "samples", least=2)

    def score(self, game: Game, context: Context) -> Tensor:
        graphs = game.graphs
        nothing = torch.zeros(game.players, dtype=torch.bool, device=graphs.device)
        gains = (game.aim.support(game.whole) - game.aim.support(game(nothing))).tolist()
        # The samples of one instance fill whole passes, so there is nothing to gain from mixing instances.
        return torch.cat(
            [
                self._values(next(game.copies(instance))[1], gains[int(instance)], context.seed)
                for instance in graphs.player_counts.nonzero()
            ]
        ).to(graphs.device)

    def _values(self, game: Game, gain: float, seed: int) -> Tensor:
        """Writing phi = gain / P + u, where u sums to zero, removes the constraint."""
        players = game.players
        if players == 1:
            return torch.tensor([gain])
        coalitions = Coalitions(players, self.samples // 2, game.graphs.noise(seed))
        solved = coalitions.exact or players <= min(self.samples / _SAMPLES_PER_PLAYER, _MOST_SOLVED)
        moments = torch.zeros(players, dtype=torch.float64)
        gram = moments.new_zeros((players, players) if solved else ())
        trials = Trials(game, len(coalitions))
        for numbers in trials:
            flags = coalitions[numbers]
            inside, outside = (trials.game.aim.support(trials.game(trials.join(z))) for z in (flags, ~flags))
            gaps = trials.split(inside - outside, len(flags)).flatten().cpu().double()
            rows = flags.cpu().double()
            shares = rows.mean(1)
            rows -= shares[:, None]
            weighted = rows.T * coalitions.weights[numbers.cpu()]
            moments += weighted @ (gaps / 2 - (shares - 0.5) * gain)
            if solved:
                gram += weighted @ rows
        rest = torch.linalg.pinv(gram, rtol=1e-10, hermitian=True) @ moments if solved else players * moments
        return (gain / players + rest).float()
