"""Reductions over masked edges. At masks of 0 and 1, each equals the plain reduction over the edges left.

A node's *presence* is min(1, the sum of its edges' masks). Means, maxima and softmaxes are multiplied by it.
They would otherwise ignore scale, and a mask of 0.01 on every edge would act like a mask of 1.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.graph.sums import Route, carry
from edgewise.masking.notes import Rows, note_on


@dataclass
class Routes:
    """The routes of one pass, so that layers on the same edges sort them once."""

    known: list[Route] = field(default_factory=list)

    def shared(self, route: Route) -> Route:
        for old in self.known:
            if old.shape == route.shape and old.source.equal(route.source) and old.target.equal(route.target):
                return old
        self.known = [route, *self.known[:15]]
        return route


@dataclass(frozen=True)
class Edges:
    """The edges of one reduction. Values have one row per edge, and results have `size` rows."""

    target: Tensor
    mask: Tensor
    fixed: Tensor
    """Flags edges that the model added itself, such as self-loops. Their mask is 1."""
    size: int
    routes: Routes

    def degree(self) -> Tensor:
        return segments.total(self.mask, self.target, self.size)

    def presence(self) -> Tensor | None:
        """None if every node has a fixed edge, and so a presence of 1."""
        if bool(self.target[self.fixed].bincount(minlength=self.size).all()):
            return None
        return self.degree().clamp(max=1)

    def sum(self, values: Tensor) -> Tensor:
        if values.dim() == 1:
            return segments.total(values * self.mask, self.target, self.size)
        rows, target, weight = note_on(values, Rows), self.target, self.mask
        if rows and rows.version == rows.table._version and rows.table.dtype == values.dtype:
            table, source = rows.table, rows.index  # sum straight from the nodes, skipping the messages
            heads = 1 if rows.weight is None else rows.weight.shape[1:].numel()
            if rows.weight is not None:
                weight = (rows.weight.flatten(1) * weight[:, None]).flatten()
        else:
            table, source, heads = values, torch.arange(len(values), device=values.device), 1
        if heads > 1:  # each attention head becomes a node of its own
            each = torch.arange(heads, device=values.device)
            source, target = ((index[:, None] * heads + each).flatten() for index in (source, target))
        table = table.reshape(len(table) * heads, values.shape[1:].numel() // heads)
        route = self.routes.shared(Route(source, target, (self.size * heads, len(table))))
        return carry(table, weight, route).view(self.size, *values.shape[1:])

    def mean(self, values: Tensor) -> Tensor:
        """The mask-weighted mean, times presence."""
        return self.sum(values) / along(self.degree().clamp(min=1), values)

    def extreme(self, values: Tensor, best: str) -> Tensor:
        """The maximum or minimum, after blending each value toward its node's worst, times presence."""
        worst = self._reduce(values, "amin" if best == "amax" else "amax").index_select(0, self.target)
        result = self._reduce(torch.lerp(worst, values, along(self.mask, values)), best)
        presence = self.presence()
        return result if presence is None else result * along(presence, result)

    def peak(self, values: Tensor) -> Tensor:
        """The maximum over the edges that are there at all: the shift that keeps a softmax from underflowing."""
        peak = self._reduce(values.masked_fill(along(self.mask, values) == 0, -torch.inf), "amax")
        return peak.nan_to_num(neginf=0.0)

    def _reduce(self, values: Tensor, how: str) -> Tensor:
        index = along(self.target, values).expand_as(values)
        blank = values.new_zeros(self.size, *values.shape[1:])
        return blank.scatter_reduce(0, index, values, how, include_self=False)


def along(vector: Tensor, like: Tensor) -> Tensor:
    """A vector shaped to broadcast along the first axis of `like`."""
    return vector.view(-1, *[1] * (like.dim() - 1))
