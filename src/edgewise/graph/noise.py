"""Random numbers that depend on a seed and an item's identity, and on nothing else.

A generator hands out its numbers in sequence, so an instance's draws would change with its neighbours in a
chunk. Hashing a counter (with the SplitMix64 finaliser of Steele, Lea and Flood, 2014) does not.
"""

import zlib
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from edgewise.graph import segments

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))


def scramble(values: Tensor) -> Tensor:
    """A well-mixed bijection on 64-bit integers."""
    values = values + _GOLDEN
    for shift, factor in _ROUNDS:
        values ^= (values >> shift) & (2 ** (64 - shift) - 1)  # the mask makes the shift unsigned
        values *= factor
    return values


@dataclass(frozen=True)
class Noise:
    """One independent stream per entry of `keys`. A draw is named by labels, such as `("gate", step)`."""

    keys: Tensor

    def child(self, *labels: object) -> Self:
        """The streams that belong to `labels`."""
        return type(self)(scramble(self.keys + (zlib.crc32(repr(labels).encode()) << 24)))

    def spread(self, owner: Tensor, position: Tensor) -> Self:
        """One stream for each item, given the entry that owns it and its place there."""
        return type(self)(scramble(self.keys[owner] + position * _GOLDEN))

    def each(self, counts: Tensor) -> Self:
        """`counts[i]` streams for entry i, entry after entry."""
        return self.spread(*segments.expand(counts))

    def columns(self, width: int) -> Self:
        """`width` streams for each entry, along a new last axis."""
        return type(self)(self.keys[..., None] + torch.arange(width, device=self.keys.device) * _GOLDEN)

    def uniform(self, *labels: object) -> Tensor:
        """Floats strictly between 0 and 1."""
        return ((self.child(*labels).keys & (2**23 - 1)).float() + 0.5) / 2**23

    def normal(self, *labels: object) -> Tensor:
        return torch.erfinv(2 * self.uniform(*labels) - 1) * 2**0.5

    def below(self, high: Tensor | int, *labels: object) -> Tensor:
        """Integers from 0 to `high` - 1."""
        return (self.child(*labels).keys & (2**62 - 1)) % high
