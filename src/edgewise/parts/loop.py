"""The one mask-training loop."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from edgewise.core import Game
from edgewise.graph import Noise
from edgewise.parts.gates import Gate
from edgewise.parts.objectives import Penalty
from edgewise.parts.views import View

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}


class Scorer(nn.Module):
    """Gives each player of a game a logit."""

    def forward(self, game: Game) -> Tensor:
        """The logits to report."""
        raise NotImplementedError

    def sample(self, game: Game, seed: int, step: int) -> tuple[Tensor, Tensor | float]:
        """The logits for a training step, and any loss of the scorer's own, per instance."""
        return self(game), 0.0


def train(scorer: Scorer, views: Iterable[View], gate: Gate, penalty: Penalty, lr: float, seed: int) -> None:
    """Take one Adam step per view.

    Losses are summed, never averaged, so a mask that belongs to one instance follows that instance's loss
    whatever else is in the game.
    """
    parameters: list[Tensor] = [*scorer.parameters()]
    # The functional form: on one small graph, the class's bookkeeping is a tenth of each step.
    means, squares = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    counts = [torch.zeros((), dtype=torch.float32, device=parameter.device) for parameter in parameters]
    for step, view in enumerate(views):
        game = view.game
        logits, own_loss = scorer.sample(game, seed, step)
        noise = game.graphs.player_noise(seed)
        if game.differentiable:
            fit = view.loss(gate(logits, noise, step), step)
        else:
            fit = _through_deletion(view, logits, noise, step)
        loss = (fit + penalty(logits, game.graphs) + own_loss).sum()
        found = torch.autograd.grad(loss, parameters, materialize_grads=True)
        gradients = [one.contiguous().nan_to_num(0.0, 0.0, 0.0) for one in found]  # as from sqrt at 0 in the model
        with torch.no_grad():
            adam(parameters, gradients, means, squares, [], counts, lr=lr, **_ADAM)


def _through_deletion(view: View, logits: Tensor, noise: Noise, step: int) -> Tensor:
    """A stand-in whose gradient is an unbiased estimate for Bernoulli masks, from two real deletions.

    This is DisARM (Dong, Mnih and Tucker, NeurIPS 2020).
    """
    graphs, chance = view.game.graphs, logits.detach().sigmoid()
    uniform = noise.uniform("gate", step)
    one, other = uniform < chance, 1 - uniform < chance
    gap = view.credit((view.loss(one, step) - view.loss(other, step)).nan_to_num(0.0, 0.0, 0.0))
    slope = gap[graphs.player_batch] / 2 * (one.int() - other.int()) * torch.maximum(chance, 1 - chance)
    return graphs.total(slope * logits)
