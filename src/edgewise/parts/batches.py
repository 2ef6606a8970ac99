"""Minibatches of background instances for fitting a shared scorer."""

from collections.abc import Iterator

import torch

from edgewise.core import Game, Problem
from edgewise.graph import Noise
from edgewise.parts.views import Mixup, View

_KEPT_NUMBERS = 2**25
"""Games are kept between epochs up to about this many floats, and made anew beyond it."""
_WORTH_REHEARSING = 12


def shuffled(count: int, seed: int) -> list[int]:
    """The order in which a background's instances are learned from."""
    return Noise(torch.arange(count)).uniform("order", seed).argsort().tolist()


class Batches:
    """A fixed, seeded partition of the background. It does not depend on the call's chunk size."""

    def __init__(self, background: Problem, edges: int, seed: int) -> None:
        self.background, self.edges, self.seed = background, edges, seed
        self._unseen = background.games(shuffled(len(background), seed), edges)
        self._seen: list[Game | list[int]] = []
        self._room = _KEPT_NUMBERS

    def __iter__(self) -> Iterator[Game]:
        """Epoch after epoch, without end."""
        while True:
            for kept in self._seen[:]:
                yield kept if isinstance(kept, Game) else next(self.background.games(kept, self.edges))[1]
            for ids, game in self._unseen:
                self._room -= _weight(game)
                self._seen.append(game if self._room > 0 or not self._seen else ids)
                yield game

    def views(self, mixup: Mixup | None, steps: int) -> Iterator[View]:
        previous = None
        for step, game in zip(range(steps), self):
            if mixup is None:
                # Only in the second epoch: a model that cannot be replayed would be tried again at every step.
                recurs = step // len(self._seen) == 1 and steps >= _WORTH_REHEARSING * len(self._seen)
                yield View(game.rehearse() if recurs and game.differentiable and game in self._seen else game)
                continue
            # Partners come from the same batch, and are new in each epoch.
            group = game if len(game) > 1 else game.on(game.graphs + (previous or game).graphs)
            shift = 1 + step // len(self._seen) % (len(group) - 1)
            yield mixup.view(group, shift, group.graphs.noise(self.seed).child(step))
            previous = game


def _weight(game: Game) -> int:
    """Roughly the floats that a game holds on to: its features twice, and some layers' worth of results."""
    width = sum(v.shape[1:].numel() for columns in game.graphs.nodes.columns for v in columns.values())
    return len(game.graphs.nodes) * (2 * width + 128) + len(game.graphs.edges) * 64
