"""ATT, the attention baseline of GNNExplainer (Ying, Bourgeois, You, Zitnik and Leskovec, NeurIPS 2019)."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from edgewise.core import Game, Problem
from edgewise.core.attention import own_attention
from edgewise.errors import InputError
from edgewise.parts import settings
from edgewise.parts.batches import Batches
from edgewise.parts.learned import Learned, Slots
from edgewise.parts.loop import Scorer
from edgewise.parts.method import Context
from edgewise.parts.surrogate import Surrogate


@dataclass(frozen=True, kw_only=True)
class Attention(Learned):
    """An edge's score is its attention weight, averaged over heads, layers and both directions.

    The weights are the model's own if it takes a softmax over edges. If not, or after `fit`, they are those
    of a separate graph attention network, which the settings describe. Such scores tell about that network
    and only indirectly about the model, so the result is named "attention-surrogate".

    Departures from the paper: it always trains a separate network, on the labels. Ours learns the model's
    outputs, has skip connections, and also reads each node's degree.
    """

    steps: int = 150
    lr: float = 0.01
    hidden: int = 32
    layers: int = 3
    heads: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.counts(self, "layers", "heads")
        if self.hidden % self.heads:
            raise InputError(f"Attention: hidden must be a multiple of heads={self.heads}, not {self.hidden}.")

    @property
    def name(self) -> str:
        return "attention" if self.fitted is None else "attention-surrogate"

    def path(self, problem: Problem) -> str:
        return "attention" if self.fitted is None else "surrogate"

    def prepare(self, context: Context) -> Self:
        if self.fitted is None:
            first = next((game for _, game in context.problem.games() if game.players), None)
            if first is None or own_attention(first) is not None:
                return self
        return super().prepare(context)

    def score(self, game: Game, context: Context) -> Tensor:
        if self.fitted is not None:
            return super().score(game, context)
        weights = own_attention(game)  # none if, say, these instances have only self-loops
        return torch.zeros(game.players, device=game.graphs.device) if weights is None else weights

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        return Surrogate(slots, self.hidden, self.layers, self.heads, generator)

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        assert isinstance(scorer, Surrogate)
        scorer.imitate(batches, self.steps, self.lr, seed)
