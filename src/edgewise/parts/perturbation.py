"""Run a model with the features of some nodes replaced."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from edgewise.core import Game
from edgewise.graph import Noise

_FEATURES = ("x", "z")
_JITTER = 0.05


def _columnwise(values: Tensor, owner: Tensor, how: str) -> Tensor:
    """Each column's mean or maximum within the instance, for every node."""
    return scatter(values.float(), owner, reduce=how)[owner]


REPLACEMENTS: dict[str, Callable[[Tensor, Tensor, Noise], Tensor]] = {
    "zero": lambda values, owner, noise: torch.zeros_like(values),
    "mean": lambda values, owner, noise: _columnwise(values, owner, "mean"),
    "max": lambda values, owner, noise: _columnwise(values, owner, "max"),
    "random": lambda values, owner, noise: noise.columns(values.size(1)).below(2),
    "uniform": lambda values, owner, noise: (
        values + _JITTER * (2 * noise.columns(values.size(1)).uniform() - 1) * _columnwise(values, owner, "max")
    ),
}
"""New rows for a feature matrix, given the instance and the noise of each row."""


def has_features(game: Game) -> bool:
    return any(name in columns for columns in game.graphs.nodes.columns for name in _FEATURES)


def perturbed(game: Game, flags: Tensor, how: str, noise: Noise) -> Tensor:
    """The outputs when the flagged nodes get new features, or with `how="edges"` lose their edges."""
    graphs = game.graphs
    if how == "edges":
        return game(~flags[graphs.edge_index[:, graphs.leader]].any(0))
    nodes = graphs.nodes.compact()
    for kind, columns in enumerate(nodes.columns):
        rows = nodes.of_kind(kind)
        for name in columns.keys() & _FEATURES:
            old = columns[name].reshape(len(columns[name]), columns[name].shape[1:].numel())
            new = REPLACEMENTS[how](old, graphs.batch[rows], Noise(noise.keys[rows]).child(name))
            new = new.round() if new.is_floating_point() and not old.is_floating_point() else new
            columns[name] = torch.where(flags[rows, None], new.to(old.dtype), old).view_as(columns[name])
    return game.predictor(replace(graphs, nodes=nodes))
