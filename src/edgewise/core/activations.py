"""What the graph layers take from each node and give to it, and how the prediction responds to that."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from edgewise.core.game import Game
from edgewise.core.memory import if_it_runs
from edgewise.masking.activations import watch_activations, watch_input

Watch = Callable[[nn.Module, int], AbstractContextManager[list[Tensor]]]


def last_layer(game: Game) -> tuple[Tensor, Tensor] | None:
    """The activations and the gradient of the support, with a row per node; None if no layer has such rows."""
    return _differentiate(game, watch_activations)


def first_input(game: Game) -> tuple[Tensor, Tensor] | None:
    """Likewise for what enters the first graph layer: the node features, after any embedding."""
    with if_it_runs():  # the model may overwrite that input, or hand it to NumPy
        return _differentiate(game, watch_input)
    return None


def _differentiate(game: Game, watch: Watch) -> tuple[Tensor, Tensor] | None:
    graphs, predictor = game.graphs, game.predictor
    if graphs.schema.heterogeneous:
        return None
    aim, values, gradients = game.aim, [], []
    for instances, part in predictor.passes(graphs):
        with watch(predictor.model, len(part.nodes)) as layers:
            support = aim[instances].support(predictor(part)).sum()
            if not layers or not support.requires_grad:
                return None
            values.append(layers[-1].detach())
            gradients.append(torch.autograd.grad(support, layers[-1], materialize_grads=True)[0])
    return (values[0], gradients[0]) if len(values) == 1 else (torch.cat(values), torch.cat(gradients))
