"""Penalties that keep an explanation small. Each gives one value per instance."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from edgewise.graph import Graphs

Penalty = Callable[[Tensor, Graphs], Tensor]
"""Takes the players' logits."""


def entropy(logits: Tensor) -> Tensor:
    """Of a Bernoulli variable, in a form that stays finite at any logit."""
    return F.softplus(logits) - logits.sigmoid() * logits


@dataclass(frozen=True)
class Sparsity:
    """size * sum(m) + entropy * mean(H(m)): few edges, each clearly in or out."""

    size: float
    entropy: float

    def __call__(self, logits: Tensor, graphs: Graphs) -> Tensor:
        return self.size * graphs.total(logits.sigmoid()) + self.entropy * graphs.mean(entropy(logits))


@dataclass(frozen=True)
class Leash:
    """A penalty that also pulls back logits above `limit`.

    Early on, keeping every edge lowers the loss. A shared scorer can overshoot to where the sigmoid is flat,
    and no penalty on the mask itself could then bring it back.
    """

    penalty: Penalty
    weight: float
    limit: float = 4.0

    def __call__(self, logits: Tensor, graphs: Graphs) -> Tensor:
        return self.penalty(logits, graphs) + self.weight * graphs.total((logits - self.limit).relu())


@dataclass(frozen=True)
class Bottleneck:
    """beta * KL(edges || Bernoulli(pi)): the information that the subgraph carries about the graph."""

    beta: float
    pi: float

    def __call__(self, logits: Tensor, graphs: Graphs) -> Tensor:
        theta = logits.sigmoid()
        surprise = -theta * math.log(self.pi) - (1 - theta) * math.log1p(-self.pi)
        return self.beta * graphs.total(surprise - entropy(logits))
