"""What a masked pass remembers about a tensor. A note lives on the tensor, so both are freed together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor


@dataclass(frozen=True)
class Origin:
    """An integer tensor computed from `edge_index`. `edges` has the same shape and says from which column."""

    edges: Tensor


@dataclass(frozen=True)
class Rows:
    """Messages that are rows of a node table, each times a weight: `table[index] * weight`."""

    table: Tensor
    version: int
    index: Tensor
    weight: Tensor | None = None


@dataclass(frozen=True)
class Total:
    """A masked sum over each node's edges. `presence()` has its shape, or is None where it is always 1."""

    presence: Callable[[], Tensor | None]


class Blank:
    """Zeros that nothing has been written to."""


class Detached:
    """The result of `detach()`."""


Note = TypeVar("Note")


def attach(tensor: Any, note: object) -> Any:
    tensor._edgewise = note, tensor._version
    return tensor


def note_on(value: object, kind: type[Note]) -> Note | None:
    """The note of this kind, unless the tensor was overwritten since. An offset does not change an origin."""
    note, version = getattr(value, "_edgewise", (None, 0))
    if isinstance(note, kind) and isinstance(value, Tensor) and (kind is Origin or version == value._version):
        return note
    return None
