"""What the last graph layer gives each node, and how the prediction responds to it."""

import torch
from torch import Tensor

from edgewise.core.game import Game
from edgewise.masking.activations import watch_activations


def last_layer(game: Game) -> tuple[Tensor, Tensor] | None:
    """The activations and the gradient of the support, with a row per node; None if no layer has such rows."""
    graphs, predictor = game.graphs, game.predictor
    if graphs.schema.heterogeneous:
        return None
    everyone = torch.arange(len(game), device=graphs.device)
    values, gradients = [], []
    for instances in [everyone] if predictor.batches else everyone[:, None]:
        part = graphs if len(instances) == len(game) else graphs.take(instances)
        with watch_activations(predictor.model, len(part.nodes)) as layers:
            support = game.aim[instances].support(predictor(part)).sum()
        if not layers or not support.requires_grad:
            return None
        values.append(layers[-1].detach())
        gradients.append(torch.autograd.grad(support, layers[-1], materialize_grads=True)[0])
    return torch.cat(values), torch.cat(gradients)
