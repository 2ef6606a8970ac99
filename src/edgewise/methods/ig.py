"""Integrated gradients (Sundararajan, Taly and Yan, ICML 2017)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.parts import settings
from edgewise.parts.method import Context, Method
from edgewise.parts.slopes import slopes
from edgewise.parts.trials import Trials


@dataclass(frozen=True, kw_only=True)
class IntegratedGradients(Method):
    """Fade all edges in together, and average each one's gradient along the way:

        score(e) = mean over i of  d support / d w_e  at  w = (i + 1/2) / steps

    Scores are signed. As `steps` grows, their sum tends to the support with all edges less that with none.

    `squared=True` averages the squared gradients, as the baseline of ReFine and V-InfoR does. Those scores
    have no sign and no sum rule. Departures from that baseline: it fades the edge features, which many models
    lack, takes both ends of the path, explains the true label, and divides by the total.
    """

    needs_gradients: ClassVar[bool] = True

    steps: int = 32
    squared: bool = False

    def __post_init__(self) -> None:
        settings.counts(self, "steps")

    @property
    def name(self) -> str:
        return "ig-squared" if self.squared else "ig"

    def score(self, game: Game, context: Context) -> Tensor:
        trials = Trials(game, self.steps)
        copies, total = trials.game.rehearse(), torch.zeros(game.players, device=game.graphs.device)
        for steps in trials:
            weights = ((steps + 0.5) / self.steps)[:, None].expand(-1, game.players)
            gradients = trials.split(slopes(copies, trials.join(weights)), len(steps))
            total += (gradients.square() if self.squared else gradients).sum(0)
        return total / self.steps
