"""Attributes of nodes, edges or whole graphs, held by reference until a model needs them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import torch
from torch import Tensor

from edgewise.graph.deferred import Deferred

Columns = dict[str, Tensor]
_WIDE = 256
"""From this many columns on, as in a bag of words, copying features costs as much as a model's pass."""


@dataclass(frozen=True, eq=False)
class Table:
    """Items of one or more types. Item i is row `row[i]` of the tensors in `columns[kind[i]]`.

    Selecting items copies no attributes, so deletion and cropping cost the same whatever the feature width.
    """

    kind: Tensor
    row: Tensor
    columns: tuple[Columns, ...]

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(self.kind[index], self.row[index], self.columns)

    def of_kind(self, kind: int) -> Tensor | slice:
        """An index of the items of one type."""
        return slice(None) if len(self.columns) == 1 else (self.kind == kind).nonzero().view(-1)

    def gather(self, names: Collection[str] | None = None) -> Iterator[Columns]:
        """Fresh copies of each type's attributes: all of them, or those in `names`."""
        for kind, columns in enumerate(self.columns):
            rows = self.row[self.of_kind(kind)]
            yield {k: v.index_select(0, rows) for k, v in columns.items() if names is None or k in names}

    def lend(self, names: Collection[str] | None = None, defer: bool = False) -> Iterator[Columns]:
        """Like `gather`, but a wide attribute's copy is handed out again for as long as nobody writes to it.

        With `defer`, that copy is not made until the model needs it.
        """
        for kind, columns in enumerate(self.columns):
            rows, found = self.row[self.of_kind(kind)], {}
            for name in columns if names is None else filter(names.__contains__, columns):
                table, copy = columns[name], partial(self._copy, kind, name, rows)
                waits = defer and _is_wide(table) and table.dim() == 2 and table.is_floating_point()
                found[name] = Deferred.of(table, rows, copy) if waits else copy()
            yield found

    def _copy(self, kind: int, name: str, rows: Tensor) -> Tensor:
        copy = self._lent.get((kind, name))
        if copy is None or copy._version or copy.requires_grad:
            copy = self.columns[kind][name].index_select(0, rows)
        if _is_wide(copy):
            self._lent[kind, name] = copy
        return copy

    def drop_copies(self) -> None:
        """Free what `lend` has kept."""
        self._lent.clear()

    @property
    def width(self) -> int:
        """The number of columns of the widest attribute."""
        return max((values.shape[1:].numel() for columns in self.columns for values in columns.values()), default=0)

    @property
    def is_wide(self) -> bool:
        return self.width >= _WIDE

    @property
    def copied_wide(self) -> bool:
        """Whether `lend` has had to copy a wide attribute."""
        return bool(self._lent)

    @cached_property
    def _lent(self) -> dict[tuple[int, str], Tensor]:
        return {}

    def numbering(self) -> Tensor:
        """Each item's place among the items of its type."""
        place = torch.empty_like(self.row)
        for kind in range(len(self.columns)):
            index = self.of_kind(kind)
            place[index] = torch.arange(len(place[index]), device=place.device)
        return place

    def compact(self) -> Self:
        """The same items, owning exactly their rows."""
        return type(self)(self.kind, self.numbering(), tuple(self.gather()))

    def to(self, device: torch.device) -> Self:
        own = self.compact()
        columns = tuple({k: v.to(device) for k, v in part.items()} for part in own.columns)
        return type(self)(own.kind.to(device), own.row.to(device), columns)

    def __add__(self, other: Self) -> Self:
        """These items, then the other's, with the attributes that both have."""
        kind = torch.cat([self.kind, other.kind])
        if self.columns is other.columns:
            return type(self)(kind, torch.cat([self.row, other.row]), self.columns)
        columns = tuple(map(_stack, self.gather(), other.gather()))
        return type(self)(kind, type(self)(kind, kind, columns).numbering(), columns)


def _is_wide(values: Tensor) -> bool:
    return values.shape[1:].numel() >= _WIDE and not values.requires_grad


def _stack(top: Columns, bottom: Columns) -> Columns:
    shared = (k for k in top if k in bottom and top[k].shape[1:] == bottom[k].shape[1:])
    return {k: torch.cat([top[k], bottom[k]]) for k in shared}
