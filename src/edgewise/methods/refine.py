"""ReFine (Wang, Wu, Zhang, He and Chua, NeurIPS 2021)."""

from dataclasses import dataclass
from itertools import repeat
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.core import Game
from edgewise.core.readout import read_out
from edgewise.graph import Noise
from edgewise.parts import settings
from edgewise.parts.batches import Batches
from edgewise.parts.gates import Concrete
from edgewise.parts.learned import Learned, Slots
from edgewise.parts.loop import Scorer, train
from edgewise.parts.method import DEFAULT_SHARE, Context, share_of
from edgewise.parts.objectives import Sparsity
from edgewise.parts.refine_scorers import ClassScorers, OwnScorers, class_slot, classes
from edgewise.parts.views import View

_CONTRAST_SHARE, _CONTRAST_TEMPERATURE = 0.4, 0.1
_TUNED_AT_ONCE = 256
"""Each instance that is being fine-tuned holds a copy of the weights."""


@dataclass(frozen=True, kw_only=True)
class ReFine(Learned):
    """Pre-train an edge scorer per class, on raw features, with concrete samples m:

        minimise  sum_i [L(f(G_i * m_i)) + size_weight * sum(p_i) + entropy_weight * mean(H(p_i))] + gamma * L_c
        L_c = -log sum_i exp(q_i / 0.1),   q_i = (sum of S_ij over j in the class of i) / (sum_j S_ij)

    where p is an edge's probability, and S_ij = max(0, cos(r_i, r_j)) compares the model's vectors for the top
    40% of two samples. Then fine-tune a copy of the scorer for each instance, on the first term alone and with
    only the top `ratio` of the edges present. An edge's score is its p from that copy.

    The contrast follows the authors' code. Departures from it: L is the cross-entropy and not minus the
    probability; the penalties act on p; the scorers have a common part and one input layer, which fine-tuning
    leaves alone; they normalise within an instance and not a batch; soft masks keep isolated nodes; and the
    rate is constant. For nodes and links, which the paper leaves out, the scorer sees which nodes are explained.
    """

    needs_gradients: ClassVar[bool] = True

    steps: int = 100
    lr: float = 0.001
    hidden: int = 50
    gamma: float = 5.0
    size_weight: float = 0.01
    entropy_weight: float = 0.01
    tuning_steps: int = 20
    """0 gives the pre-trained scorer's answer, which the paper calls ReFine-FT."""
    tuning_lr: float = 0.0002
    ratio: float = DEFAULT_SHARE
    """The share of the edges that fine-tuning aims at, and that the subgraph has when there is no budget."""

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.counts(self, "tuning_steps", least=0)
        settings.positive(self, "tuning_lr")
        settings.non_negative(self, "gamma", "size_weight", "entropy_weight")
        settings.shares(self, "ratio")

    def needs_masks(self) -> bool:
        return self.tuning_steps > 0 or super().needs_masks()

    def slots(self, game: Game) -> Slots:
        return super().slots(game) | {"classes": [class_slot(game)]}

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        return ClassScorers(slots, rooted, self.hidden, generator)

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        views = (_Contrasted(view.game, self.gamma, seed) for view in batches.views(None, self.steps))
        train(scorer, views, Concrete(1, 1, self.steps), self._penalty, self.lr, seed)

    def score(self, game: Game, context: Context) -> Tensor:
        if not self.tuning_steps:
            return super().score(game, context)
        groups = torch.arange(len(game), device=game.graphs.device).split(_TUNED_AT_ONCE)
        return torch.cat([self._tune(part, context.seed) for ids in groups for _, part, _ in game.copies(ids)])

    def size(self, game: Game, scores: Tensor) -> Tensor:
        return share_of(game, self.ratio)

    @property
    def _penalty(self) -> Sparsity:
        return Sparsity(self.size_weight, self.entropy_weight)

    def _tune(self, game: Game, seed: int) -> Tensor:
        assert self.fitted is not None and isinstance(self.fitted.scorer, ClassScorers)
        scorer = OwnScorers(self.fitted.scorer.to(game.graphs.device), game)

        def gate(logits: Tensor, noise: Noise, step: int) -> Tensor:
            return _top(logits.sigmoid(), game, self.ratio, seed)

        if game.players:
            train(scorer, repeat(View(game).rehearse(), self.tuning_steps), gate, self._penalty, self.tuning_lr, seed)
        return scorer(game).detach().sigmoid()


def _top(mask: Tensor, game: Game, share: float, seed: int) -> Tensor:
    """Each instance's best edges keep their weights, and the others get 0."""
    return mask * game.graphs.top(mask.detach(), share_of(game, share), seed)


def contrast(vectors: Tensor, labels: Tensor) -> Tensor:
    """L_c. As in the authors' code, the sum within a class carries no gradient."""
    unit = F.normalize(vectors)
    similarity = (unit @ unit.T).relu()
    within = (similarity * (labels[:, None] == labels)).sum(1).detach()
    return -(within / similarity.sum(1).clamp(min=1) / _CONTRAST_TEMPERATURE).logsumexp(0)


class _Contrasted(View):
    """Adds an equal part of the batch's contrastive loss to that of each instance."""

    def __init__(self, game: Game, gamma: float, seed: int) -> None:
        super().__init__(game)
        self.gamma, self.seed = gamma, seed

    def loss(self, mask: Tensor, step: int) -> Tensor:
        game, fidelity = self.game, super().loss(mask, step)
        if not self.gamma or len(classes(game).unique()) == 1:
            return fidelity
        _, vectors = read_out(game, _top(mask, game, _CONTRAST_SHARE, self.seed))
        return fidelity + self.gamma * contrast(vectors, classes(game)) / len(game)
