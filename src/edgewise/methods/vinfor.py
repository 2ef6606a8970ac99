"""V-InfoR (Wang, Yin, Li, Xie and Wang, NeurIPS 2023)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.parts import settings
from edgewise.parts.autoencoder import VariationalScorer
from edgewise.parts.batches import Batches
from edgewise.parts.gates import Concrete
from edgewise.parts.learned import LearnedMask, Slots
from edgewise.parts.loop import Scorer, train
from edgewise.parts.objectives import Bottleneck, Sparsity
from edgewise.parts.scorers import EmbeddingScorer, Slot


@dataclass(frozen=True, kw_only=True)
class VInfoR(LearnedMask):
    """A variational auto-encoder gives node representations z that shrug off minor corruption. An MLP on
    [z_u; z_v] gives each edge a probability theta, and both are trained together (equation 17):

        L_VAE = -E log p(G | z) + KL(q(z; G) || N(0, I))
        L_GIB = CE(f(G * r), prediction) + beta * KL(Bernoulli(theta) || Bernoulli(pi))

    where r is a concrete sample of theta at temperature `tau`. An edge's score is theta. With no budget, the
    subgraph has the expected size of a sample, sum(theta).

    The paper's ablations: `vae=False` (No-VAE) reads the model's embeddings in place of z, `gib=False`
    (No-GIB) puts GNNExplainer's size and entropy penalties in place of the KL term, and both make No-VAE-GIB.

    Departures from the paper: the decoder is trained on sampled non-edges, so that cost is linear in edges;
    scores come from the mean of z, and are averaged over both directions; the MLP also reads edge features,
    and z at the explained node or link. Where soft masks disagree with deletion, r is a Bernoulli sample and
    the gradient is estimated from real deletions.
    """

    uses_gradients: ClassVar[bool] = True

    steps: int = 300
    lr: float = 0.005
    tau: float = 0.3
    beta: float = 0.01
    pi: float = 0.3
    latent: int = 16
    warmup: int = 50
    """Steps that train the auto-encoder alone, before the joint ones."""
    vae: bool = True
    gib: bool = True
    size_weight: float = 0.005
    entropy_weight: float = 0.1
    """With `size_weight`: used only when `gib=False`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.counts(self, "latent")
        settings.counts(self, "warmup", least=0)
        settings.positive(self, "tau")
        settings.shares(self, "pi")
        settings.non_negative(self, "beta", "size_weight", "entropy_weight")

    @property
    def name(self) -> str:
        dropped = "".join(f"-{part}" for part, used in (("vae", self.vae), ("gib", self.gib)) if not used)
        return f"{'mixup-' if self.mixup else ''}vinfor{dropped and f'-no{dropped}'}"

    def slots(self, game: Game) -> Slots:
        nodes = game.node_features if self.vae else game.embeddings
        return {"nodes": Slot.list(nodes), "edges": Slot.list(game.edge_features)}

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        if self.vae:
            return VariationalScorer(slots, rooted, self.hidden, self.latent, generator)
        return EmbeddingScorer(slots, rooted, self.hidden, generator)

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        if isinstance(scorer, VariationalScorer):
            optimiser = torch.optim.Adam(scorer.parameters(), lr=self.lr, fused=True)
            for step, game in zip(range(-self.warmup, 0), batches):
                optimiser.zero_grad()
                scorer.sample_nodes(game, seed, step)[1].sum().backward()
                optimiser.step()
        penalty = Bottleneck(self.beta, self.pi) if self.gib else Sparsity(self.size_weight, self.entropy_weight)
        train(scorer, self.views(batches), Concrete(self.tau, self.tau, self.steps), penalty, self.lr, seed)

    def size(self, game: Game, scores: Tensor) -> Tensor:
        return game.graphs.total(scores).round().long().clamp(min=1)
