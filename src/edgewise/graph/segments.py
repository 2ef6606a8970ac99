"""Arithmetic on items that are stored group after group, such as the edges of a batch of graphs."""

import torch
from torch import Tensor


def starts(counts: Tensor) -> Tensor:
    """Where each group begins."""
    return counts.cumsum(0) - counts


def positions(group: Tensor, counts: Tensor) -> Tensor:
    """Each item's place within its group."""
    return torch.arange(len(group), device=group.device) - starts(counts)[group]


def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For groups of these sizes, each item's group and its place there."""
    group = torch.repeat_interleave(counts)
    return group, positions(group, counts)


def members(counts: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """The items of the `chosen` groups, repeats included, and which choice each item came from."""
    owner, place = expand(counts[chosen])
    return starts(counts)[chosen][owner] + place, owner


def shifts(counts: Tensor, chosen: Tensor) -> Tensor:
    """How far each chosen group's items lie from their own places, in the list that `members` gives."""
    return starts(counts[chosen]) - starts(counts)[chosen]


def numbered(labels: Tensor) -> Tensor:
    """Each label's place among the distinct ones. Counting beats sorting unless they are far apart."""
    if len(labels) and int(labels.max()) < 8 * len(labels):
        return ((labels.bincount() > 0).cumsum(0) - 1).index_select(0, labels)
    return labels.unique(return_inverse=True)[1]


def total(values: Tensor, group: Tensor, size: int) -> Tensor:
    """The sum of each group's values."""
    return values.new_zeros(size, *values.shape[1:]).index_add_(0, group, values)


def highest(values: Tensor, group: Tensor, size: int) -> Tensor:
    """The largest of each group's values, or 0 if it has none."""
    return values.new_zeros(size).scatter_reduce_(0, group, values, "amax", include_self=False)


def ranks(scores: Tensor, ties: Tensor, group: Tensor, counts: Tensor) -> Tensor:
    """Each item's rank within its group: 0 for the highest score, with `ties` ordering equal scores."""
    order = ties.argsort()
    order = order[scores[order].argsort(descending=True, stable=True)]
    order = order[group[order].argsort(stable=True)]
    return torch.empty_like(order).scatter_(0, order, positions(group, counts))
