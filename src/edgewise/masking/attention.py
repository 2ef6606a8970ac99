"""Read a model's own attention: any softmax over each node's edges, whichever layer computes it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.masking.mode import EdgeMask
from edgewise.masking.notes import Origin, Total, note_on


@dataclass(frozen=True)
class _Softmax:
    columns: Tensor
    """With `targets` and `weights`: one entry for each edge that the layer saw."""
    targets: Tensor
    weights: Tensor
    totals: Tensor
    """The denominators, as part of the computation, with the nodes along axis `dim`."""
    dim: int


class AttentionReader(EdgeMask):
    """A pass with every edge in place, which notes where exponentials are summed by node and divided by."""

    def __init__(self, edge_index: Tensor, traced: bool) -> None:
        """`traced` keeps what `weights` needs to tell which softmaxes reach an output."""
        super().__init__(edge_index, torch.ones_like(edge_index[0], dtype=torch.float).requires_grad_(traced))
        self.softmaxes: list[_Softmax] = []
        self._powers: Tensor | None = None
        self._summed: _Softmax | None = None

    def weights(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """For each column, the sum of its attention over the layers, and the number of those layers.

        A traced pass counts only attention that `outputs` depend on. In a node's neighbourhood the rest is
        beside the point, and near the rim it is not even what the model computes on the whole graph.
        """
        counted = [torch.ones_like(softmax.weights) for softmax in self.softmaxes]
        if outputs.requires_grad and self.softmaxes:
            totals = [softmax.totals for softmax in self.softmaxes]
            mixed = outputs * torch.arange(1, outputs.size(1) + 1, device=outputs.device)  # may sum to 1
            gradients = torch.autograd.grad(mixed.sum(), totals, materialize_grads=True)
            counted = [
                _by_row(gradient, softmax.dim).any(1)[softmax.targets].float()
                for softmax, gradient in zip(self.softmaxes, gradients)
            ]
        found = torch.zeros(len(self._mask), 2, device=self._mask.device)
        for softmax, flags in zip(self.softmaxes, counted):
            found += segments.total(torch.stack([softmax.weights * flags, flags], 1), softmax.columns, len(found))
        return found[:-1, 0], found[:-1, 1]  # the last row gathers edges that the model made

    def _exp(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        self._powers = func(*args, **kwargs)
        return self._powers

    def _scatter(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        totals = super()._scatter(name, func, args, kwargs)
        call = dict(zip(("input", "dim", "index", "src"), args)) | kwargs
        index, values = call["index"], call.get("src", call.get("source"))
        origin = note_on(index, Origin)
        if totals is None or origin is None or self._powers is None or not note_on(totals, Total):
            return totals
        if values.data_ptr() == self._powers.data_ptr():
            dim = call["dim"] % totals.dim()
            columns, targets = (_by_row(each, dim % each.dim())[:, 0] for each in (origin.edges, index))
            shares = _by_row(values, dim) / _by_row(totals, dim)[targets]
            self._summed = _Softmax(columns, targets, shares.detach().mean(1).float(), totals, dim)
        return totals

    def _divide(self, name: str, func: Any, args: Any, kwargs: Any) -> Tensor | None:
        if self._summed is not None and any(note_on(operand, Total) for operand in args):
            self.softmaxes.append(self._summed)
            self._summed = None
        return super()._divide(name, func, args, kwargs)


def _by_row(values: Tensor, dim: int) -> Tensor:
    """A matrix with a row per entry of axis `dim`."""
    return values.movedim(dim, 0).reshape(values.size(dim), -1)
