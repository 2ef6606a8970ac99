"""GNNExplainer (Ying, Bourgeois, You, Zitnik and Leskovec, NeurIPS 2019)."""

from dataclasses import dataclass
from itertools import repeat
from typing import ClassVar, Self

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.parts import gates, settings
from edgewise.parts.loop import train
from edgewise.parts.method import Context, Method
from edgewise.parts.objectives import Sparsity
from edgewise.parts.scorers import FreeLogits
from edgewise.parts.views import Mixup, View, as_mixup

_START_NOISE = 0.01


@dataclass(frozen=True, kw_only=True)
class GNNExplainer(Method):
    """Optimise a free mask m for each instance:

        minimise  CE(f(G * m), prediction) + size_weight * sum(m) + entropy_weight * mean(H(m))

    Departures from the paper: the mask starts almost flat, since a random start as wide as the authors'
    outweighs what 100 steps can learn, and features are not masked.
    """

    needs_gradients: ClassVar[bool] = True

    steps: int = 100
    lr: float = 0.05
    size_weight: float = 0.05
    entropy_weight: float = 0.1
    mixup: Mixup | bool | None = None

    def __post_init__(self) -> None:
        settings.counts(self, "steps")
        settings.positive(self, "lr")
        settings.non_negative(self, "size_weight", "entropy_weight")
        object.__setattr__(self, "mixup", as_mixup(self.mixup))

    @property
    def name(self) -> str:
        return "mixup-gnnexplainer" if self.mixup else "gnnexplainer"

    def scores_with_background(self) -> bool:
        return bool(self.mixup)

    def prepare(self, context: Context) -> Self:
        if isinstance(self.mixup, Mixup):
            self.mixup.check(context)
        return self

    def score(self, game: Game, context: Context) -> Tensor:
        if not isinstance(self.mixup, Mixup):
            return self._optimise(View(game), context.seed)
        choices = game.graphs.noise(context.seed).below(len(context.background), "partner").tolist()
        everyone, scores = torch.arange(len(game), device=game.graphs.device), []
        for _, partners in context.background.games(choices):
            own, everyone = game.graphs.take(everyone[: len(partners)]), everyone[len(partners) :]
            pairs = game.on(own + partners.graphs)
            view = self.mixup.view(pairs, len(own), pairs.graphs.noise(context.seed))
            scores.append(self._optimise(view, context.seed)[: len(own.leader)])
        return torch.cat(scores)

    def _optimise(self, view: View, seed: int) -> Tensor:
        scorer = FreeLogits(_START_NOISE * view.game.graphs.player_noise(seed).normal("start"))
        penalty = Sparsity(self.size_weight, self.entropy_weight)
        train(scorer, repeat(view.rehearse(), self.steps), gates.sigmoid, penalty, self.lr, seed)
        return scorer.logits.detach().sigmoid()
