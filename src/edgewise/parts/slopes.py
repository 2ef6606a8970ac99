"""The gradient of a prediction's support with respect to the edge mask."""

import torch
from torch import Tensor

from edgewise.core import Game

_ALMOST_ONE = 1 - 2**-16
"""Means and softmaxes have a corner at a mask of 1. The slope toward deletion is the one just below it."""


def slopes(game: Game, mask: Tensor | None = None) -> Tensor:
    """One derivative per player, at `mask` or else on the whole instance."""
    if mask is None:
        mask = torch.full((game.players,), _ALMOST_ONE, device=game.graphs.device)
    mask = mask.detach().requires_grad_()
    support = game.aim.support(game(mask)).sum()
    if not support.requires_grad:  # the model ignores these edges
        return torch.zeros_like(mask)
    return torch.autograd.grad(support, mask, materialize_grads=True)[0]
