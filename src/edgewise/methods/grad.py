"""GRAD, the gradient baseline of GNNExplainer (Ying, Bourgeois, You, Zitnik and Leskovec, NeurIPS 2019)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from edgewise.core import Game
from edgewise.parts.method import Context, Method
from edgewise.parts.slopes import slopes


@dataclass(frozen=True, kw_only=True)
class Grad(Method):
    """With a weight w on each edge, the score is |d support / d w| at w = 1.

    Departures from the paper: the support is the class's log-odds, whose gradient does not vanish when the
    probability rounds to 1; both directions of an edge share one weight; the weight enters before degrees
    are counted, as a deletion does; and the final sigmoid, which changes no ranking, is left out.
    """

    needs_gradients: ClassVar[bool] = True

    def score(self, game: Game, context: Context) -> Tensor:
        return slopes(game).abs()
