"""The same number of trials for every instance of a game, in as few passes as the chunk size allows."""

from collections.abc import Iterator

import torch
from torch import Tensor

from edgewise.core import Game


class Trials:
    """`game` is `width` copies of the given game side by side, so that one pass makes `width` trials.

    The copies are made once, which also lets one rehearsal serve every pass.
    """

    def __init__(self, game: Game, count: int) -> None:
        graphs = game.graphs
        size = int(torch.maximum(graphs.node_counts, graphs.edge_counts).sum())
        passes = -(-count // max(game.limit // size, 1))
        self.width = -(-count // passes)
        self._numbers = torch.arange(count, device=graphs.device)
        everyone = torch.arange(len(game), device=graphs.device)
        self.game = game if self.width == 1 else next(game.copies(everyone.repeat(self.width)))[1]

    def __iter__(self) -> Iterator[Tensor]:
        """The numbers of the trials in each pass."""
        return iter(self._numbers.split(self.width))

    def join(self, rows: Tensor) -> Tensor:
        """From a row per trial to the layout of `game`. The last row fills any spare copies."""
        return torch.cat([rows, rows[-1:].expand(self.width - len(rows), *rows.shape[1:])]).flatten(0, 1)

    def split(self, values: Tensor, count: int) -> Tensor:
        """From the layout of `game` to a row for each of the first `count` trials."""
        return values.view(self.width, -1)[:count]
