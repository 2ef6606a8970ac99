"""The coalitions that GNNShap evaluates, with their weights under the Shapley kernel."""

import math
from itertools import combinations, islice

import torch
from torch import Tensor

from edgewise.graph import Noise


class Coalitions:
    """At most `pairs` coalitions of at most half the players. Each also stands for its complement.

    All coalitions of size s together weigh 1 / (s (P - s)). From the smallest size up, a size is listed in
    full while its share of the pairs covers it. The other pairs are drawn, and weigh alike.
    """

    def __init__(self, players: int, pairs: int, noise: Noise) -> None:
        self.players, self._noise, device = players, noise.child("coalition"), noise.keys.device
        sizes = torch.arange(1, players // 2 + 1, dtype=torch.float64)
        mass = (1 + (2 * sizes < players)) / (sizes * (players - sizes))
        listed: list[tuple[int, ...]] = []
        weights: list[float] = []
        for size in range(1, players // 2 + 1):
            count = math.comb(players, size) // (2 if 2 * size == players else 1)
            if count > (pairs - len(listed)) * float(mass[0] / mass.sum()) + 1e-9:
                break
            listed += islice(combinations(range(players), size), count)
            weights += [float(mass[0]) / count] * count
            sizes, mass = sizes[1:], mass[1:]
        self.exact = not len(sizes)
        drawn = 0 if self.exact else pairs - len(listed)
        weights += [float(mass.sum()) / max(drawn, 1)] * drawn
        self.weights = torch.tensor(weights, dtype=torch.float64)

        # Evenly spaced quantiles from a random start give each size its share, without bias.
        quantiles = (torch.arange(drawn).double() + float(self._noise.uniform("start"))) / max(drawn, 1)
        self._sizes = sizes[torch.searchsorted(mass.cumsum(0), quantiles * mass.sum())].long().to(device)
        padded = [members + members[:1] * (len(listed[-1]) - len(members)) for members in listed]
        self._listed = torch.tensor(padded or [[0]], device=device)[: len(listed)]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, numbers: Tensor) -> Tensor:
        """A row of flags for each of these rising numbers. Rows are made on demand, to bound memory."""
        members = self._listed[numbers[numbers < len(self._listed)]]
        listed = members.new_zeros(len(members), self.players, dtype=torch.bool).scatter_(1, members, True)
        draws = numbers[len(members) :] - len(self._listed)
        keys = self._noise.spread(torch.zeros_like(draws), draws).columns(self.players).child().keys
        return torch.cat([listed, keys.argsort(1) < self._sizes[draws, None]])
