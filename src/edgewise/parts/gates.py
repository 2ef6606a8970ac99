"""From a logit per player to a mask."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from edgewise.graph import Noise

Gate = Callable[[Tensor, Noise, int], Tensor]
"""Takes the logits, the players' noise and the step."""


def sigmoid(logits: Tensor, noise: Noise, step: int) -> Tensor:
    return logits.sigmoid()


@dataclass(frozen=True)
class Concrete:
    """A relaxed Bernoulli sample. The temperature moves geometrically from `first` to `last`."""

    first: float
    last: float
    steps: int

    def __call__(self, logits: Tensor, noise: Noise, step: int) -> Tensor:
        temperature = self.first * (self.last / self.first) ** (step / self.steps)
        return ((logits + noise.uniform("gate", step).logit()) / temperature).sigmoid()
