"""Run a model with some nodes perturbed: their features replaced, or their edges cut."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from edgewise.core import Game
from edgewise.core.memory import if_it_runs
from edgewise.core.probe import close
from edgewise.errors import UnsupportedError
from edgewise.graph import Graphs, Noise
from edgewise.masking import record

_FEATURES = ("x", "z")
_JITTER = 0.05


def _columnwise(values: Tensor, owner: Tensor, how: str) -> Tensor:
    """Each column's mean or maximum within the instance, for every node."""
    return scatter(values if values.is_floating_point() else values.double(), owner, reduce=how)[owner]


def _swapped(values: Tensor, owner: Tensor, noise: Noise) -> Tensor:
    """For every node, the row of a random node in its instance."""
    first, end = (torch.searchsorted(owner, owner, side=side) for side in ("left", "right"))
    return values[first + noise.below(end - first)]


_REPLACEMENTS: dict[str, Callable[[Tensor, Tensor, Noise], Tensor]] = {
    "zero": lambda values, owner, noise: torch.zeros_like(values),
    "mean": lambda values, owner, noise: _columnwise(values, owner, "mean"),
    "max": lambda values, owner, noise: _columnwise(values, owner, "max"),
    "swap": _swapped,
    "random": lambda values, owner, noise: noise.columns(values.size(1)).below(2),
    "uniform": lambda values, owner, noise: (
        values + _JITTER * (2 * noise.columns(values.size(1)).uniform() - 1) * _columnwise(values, owner, "max")
    ),
}
"""New rows for a feature matrix, given the instance and the noise of each row."""
_NOISY, _FRACTIONAL = ("swap", "random", "uniform"), ("mean", "uniform")
PERTURBATIONS = ("auto", "edges", *_REPLACEMENTS)


def _features(graphs: Graphs) -> list[Tensor]:
    return [columns[name] for columns in graphs.nodes.columns for name in _FEATURES if name in columns]


def _replacement(how: str, values: Tensor) -> str:
    """Among integers, zero is a category like any other, and putting it everywhere would favour it."""
    if how in _REPLACEMENTS:
        return how
    return "zero" if values.is_floating_point() else "swap"


def _matrices(graphs: Graphs) -> Iterator[tuple[int, str, Tensor]]:
    """The node features: type, name, and a row for each node of the type."""
    for kind, columns in enumerate(graphs.nodes.gather(_FEATURES)):
        for name, values in columns.items():
            if values.numel():
                yield kind, name, values.reshape(len(values), -1)


def cut_nodes(graphs: Graphs, how: str) -> Tensor:
    """Flag the nodes that lose their edges when perturbed. The others get new features.

    With "auto", they are those whose features have nothing to hide: 0.0, absent, or alike in the whole instance.
    """
    if how != "auto":
        _check(graphs, how)
        return torch.full_like(graphs.batch, how == "edges", dtype=torch.bool)
    filled, varied = torch.zeros_like(graphs.batch, dtype=torch.bool), graphs.batch.new_zeros(len(graphs))
    for kind, _, values in _matrices(graphs):
        rows = graphs.nodes.of_kind(kind)
        owner = graphs.batch[rows]
        filled[rows] |= (values != 0).any(1) if values.is_floating_point() else True
        varied.index_add_(0, owner, (values != values[torch.searchsorted(owner, owner)]).any(1).long())
    return ~filled | (varied == 0)[graphs.batch]


def _check(graphs: Graphs, how: str) -> None:
    floats = [values.is_floating_point() for values in _features(graphs)]
    if how != "edges" and not floats:
        raise UnsupportedError(f"perturb={how!r} replaces node features, and these graphs have none. Use 'auto'.")
    if how in _FRACTIONAL and not all(floats):
        raise UnsupportedError(f"perturb={how!r} gives fractions, and these node features are integers. Use 'auto'.")


class Perturbed:
    """A game's outputs, as a function of which nodes are perturbed."""

    def __init__(self, game: Game, how: str, cuts: Tensor) -> None:
        self._game, self._how = game, how
        self._cuts = cuts if cuts.any() else None
        self._replay: Callable[[Tensor], Tensor] | None = None

    def __call__(self, flags: Tensor, noise: Noise) -> Tensor:
        if self._replay is not None:
            return self._replay(flags.float())
        graphs = self._game.graphs
        if self._cuts is None:
            return self._game.predictor(self._replaced(flags, noise))
        kept = ~(flags & self._cuts)[graphs.player_ends].any(0)
        return self._game.predictor(self._replaced(flags & ~self._cuts, noise).keep(kept, self._game.drop_isolated))

    def rehearse(self) -> None:
        """Prepare for many calls: fold away what the flags cannot change, if that gives the same outputs."""
        graphs, noise = self._game.graphs, self._game.graphs.node_noise(0)
        if self._cuts is not None or any(_replacement(self._how, values) in _NOISY for values in _features(graphs)):
            return
        example, test = ((noise.uniform("probe", draw) < 0.5) for draw in range(2))
        # A mask of ones changes no output, but masked sums skip the tensor of messages.
        ones = torch.ones(len(graphs.edges), device=graphs.device)
        with if_it_runs():
            replay = record(lambda flags: self._game.predictor(self._replaced(flags, noise), ones), example.float())
            if replay is not None and close(replay(test.float()), self(test, noise)).all():
                self._replay = replay

    def _replaced(self, flags: Tensor, noise: Noise) -> Graphs:
        graphs = self._game.graphs
        nodes = graphs.nodes.compact()
        for kind, name, old in _matrices(graphs):
            rows, columns = nodes.of_kind(kind), nodes.columns[kind]
            new = _REPLACEMENTS[_replacement(self._how, old)](old, graphs.batch[rows], Noise(noise.keys[rows]))
            columns[name] = torch.where(flags[rows, None].bool(), new.to(old.dtype), old).view_as(columns[name])
        return replace(graphs, nodes=nodes)
