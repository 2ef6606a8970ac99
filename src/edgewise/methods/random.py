"""The baseline that every other method has to beat."""

from dataclasses import dataclass

from torch import Tensor

from edgewise.core import Game
from edgewise.parts.method import Context, Method


@dataclass(frozen=True, kw_only=True)
class Random(Method):
    """An independent uniform score for each edge."""

    def score(self, game: Game, context: Context) -> Tensor:
        return game.graphs.player_noise(context.seed).uniform("random")
