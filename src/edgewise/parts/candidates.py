"""Many subgraphs of a game's instances, and what the model says with each one alone and without it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.graph import Graphs, segments


@dataclass(frozen=True)
class Candidates:
    """Candidate c is a subgraph of `instance[c]`, which is sorted. It has the `players` whose `owner` is c."""

    instance: Tensor
    players: Tensor
    owner: Tensor

    def total(self, values: Tensor) -> Tensor:
        """Sum one value per entry of `players` into one per candidate."""
        return segments.total(values, self.owner, len(self.instance))

    def node_counts(self, graphs: Graphs) -> Tensor:
        """How many nodes each has, with the roots."""
        everyone, size = torch.arange(len(self.instance), device=graphs.device), len(graphs.batch)
        ends = self.owner * size + graphs.player_ends[:, self.players]
        roots = everyone[:, None] * size + graphs.roots[self.instance]
        return (torch.cat([ends.flatten(), roots.flatten()]).unique() // size).bincount(minlength=len(everyone))

    def outputs(self, game: Game) -> tuple[Tensor, Tensor]:
        """A row per candidate with all else deleted, and one with the candidate deleted."""
        crops = game.graphs.roots.numel() and not game.drop_isolated
        if crops and game.replays_faster(self.instance.unique_consecutive()):
            return self._replayed(game)
        counts = game.graphs.player_counts
        shift = segments.shifts(counts, self.instance)
        flags = torch.zeros(int(counts[self.instance].sum()), dtype=torch.bool, device=counts.device)
        flags[self.players + shift[self.owner]] = True
        kept, removed = [], []
        for _, copies, players in game.copies(self.instance):
            own, flags = flags[: len(players)], flags[len(players) :]
            kept.append(copies(own))
            removed.append(copies(~own))
        return torch.cat(kept), torch.cat(removed)

    def _replayed(self, game: Game) -> tuple[Tensor, Tensor]:
        """With masks of 0 and 1, which the rehearsal has found equal to deletion on these instances."""
        turn = segments.positions(self.instance, self.instance.bincount())
        flags = torch.zeros(int(turn.max()) + 1, game.players, dtype=torch.bool, device=turn.device)
        flags[turn[self.owner], self.players] = True
        kept, removed = (torch.stack([game(row.float()) for row in rows]) for rows in (flags, ~flags))
        return kept[turn, self.instance], removed[turn, self.instance]
