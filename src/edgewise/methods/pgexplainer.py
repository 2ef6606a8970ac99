"""PGExplainer (Luo, Cheng, Xu, Yu, Zong, Chen and Zhang, NeurIPS 2020)."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from edgewise.core import Game
from edgewise.parts import settings
from edgewise.parts.batches import Batches
from edgewise.parts.gates import Concrete
from edgewise.parts.learned import LearnedMask, Slots
from edgewise.parts.loop import Scorer, train
from edgewise.parts.objectives import Leash, Sparsity
from edgewise.parts.scorers import EmbeddingScorer, Slot


@dataclass(frozen=True, kw_only=True)
class PGExplainer(LearnedMask):
    """One MLP on the model's embeddings [z_u; z_v; z_root] gives each edge a logit. With concrete samples m:

        minimise  CE(f(G * m), prediction) + size_weight * sum(p) + entropy_weight * mean(H(p))

    where p is the edge's probability, which is also its score.

    Departures from the paper: z joins the outputs of all graph layers, the penalties act on p and not on the
    sample, very large logits are pulled back, and each minibatch takes a step.
    """

    needs_gradients: ClassVar[bool] = True

    steps: int = 600
    lr: float = 0.006
    batch_edges: int = 2048
    size_weight: float = 0.01
    entropy_weight: float = 0.0
    first_temperature: float = 1.0
    last_temperature: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.positive(self, "first_temperature", "last_temperature")
        settings.non_negative(self, "size_weight", "entropy_weight")

    @property
    def name(self) -> str:
        return "mixup-pgexplainer" if self.mixup else "pgexplainer"

    def slots(self, game: Game) -> Slots:
        return {"nodes": Slot.list(game.embeddings), "edges": []}

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        return EmbeddingScorer(slots, rooted, self.hidden, generator)

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        gate = Concrete(self.first_temperature, self.last_temperature, self.steps)
        penalty = Leash(Sparsity(self.size_weight, self.entropy_weight), self.size_weight)
        train(scorer, self.views(batches), gate, penalty, self.lr, seed)
