"""The single edits that a mode allows: how to draw them, vary them and tell them apart."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from edgewise.corruptions.edits import Edits
from edgewise.graph import Graphs, Noise, segments
from edgewise.graph.adding import random_nodes

MODES = {"flip": 1, "add": 1, "remove": 1, "rewire": 2}
"""How many pairs of nodes one move toggles."""
_EXHAUSTIVE = 32
"""Moves run out only where there are about as few pairs as edges, so this many draws per edge find any left."""


@dataclass(frozen=True, eq=False)
class Moves:
    """A move is a row (template, source, target) that toggles the pair in the relation of player `template`.

    An edge that appears is a copy of the template. A rewiring also deletes the template, with which it shares
    one end. Pairs are ordered where edges are directed. Self-loops are never made, deleted or copied.
    """

    graphs: Graphs
    mode: str

    @cached_property
    def own(self) -> Tensor:
        """For each player, the row that toggles its own pair."""
        ends = self.graphs.player_ends
        return torch.stack([torch.arange(ends.size(1), device=ends.device), *ends], 1)

    @cached_property
    def two_way(self) -> Tensor:
        """Flags the players that have a column in each direction."""
        return self.graphs.player_sizes == 2

    @cached_property
    def _relations(self) -> tuple[Tensor, Tensor]:
        """Each player's relation, and whether that relation is its own reverse."""
        kinds = self.graphs.edges.kind
        first = kinds[self.graphs.leader]
        return first, self.two_way & (self.graphs.per_player(kinds.float()) == first)

    @cached_property
    def _present(self) -> tuple[Tensor, Tensor]:
        return self.keys(self.own).unique(return_counts=True)

    @cached_property
    def _templates(self) -> tuple[Tensor, Tensor]:
        """The players that are not self-loops, and how many each instance has."""
        proper = self.own[:, 1] != self.own[:, 2]
        return self.own[proper], self.graphs.total(proper.long())

    @cached_property
    def _incident(self) -> tuple[Tensor, Tensor]:
        """The templates listed node by node, and how many each node has."""
        rows = self._templates[0]
        nodes, order = rows[:, 1:].flatten().sort(stable=True)
        return rows[order // 2], nodes.bincount(minlength=len(self.graphs.nodes))

    def affordable(self, budget: Tensor) -> Tensor:
        """How many moves each instance gets for `budget` toggles."""
        templates = self._templates[1]
        counts = budget // MODES[self.mode] * (templates > 0)
        return counts.minimum(templates) if self.mode in ("remove", "rewire") else counts

    def toggles(self, moves: Tensor) -> Tensor:
        """The one or two rows that each move toggles, along a new axis before the last."""
        rows = [self.own[moves[..., 0]], moves] if self.mode == "rewire" else [moves]
        return torch.stack(rows, -2)

    def keys(self, rows: Tensor) -> Tensor:
        """A number for each pair of nodes in a relation, the same both ways round where direction is moot."""
        template, source, target = rows.unbind(-1)
        kind, symmetric = (values[template] for values in self._relations)
        first = torch.where(symmetric, source.minimum(target), source)
        pair = first * len(self.graphs.nodes) + (source + target - first)
        return pair * len(self.graphs.edges.columns) + kind

    def copies(self, rows: Tensor) -> Tensor:
        """How many players join each pair now."""
        (present, counts), keys = self._present, self.keys(rows)
        place = torch.searchsorted(present, keys).clamp(max=len(present) - 1)
        return counts[place] * (present[place] == keys)

    def allowed(self, moves: Tensor) -> Tensor:
        kind = self.graphs.nodes.kind
        fits = (kind[moves[..., 1:]] == kind[self.own[moves[..., 0], 1:]]).all(-1)
        fits &= moves[..., 1] != moves[..., 2]
        if self.mode == "rewire":
            fits &= (moves == self.own[moves[..., 0]])[..., 1:].any(-1)
        return fits if self.mode == "flip" else fits & ((self.copies(moves) > 0) == (self.mode == "remove"))

    def draw(self, instance: Tensor, noise: Noise) -> Tensor:
        """A random move, perhaps not allowed, in each listed instance. Relations count by their edges."""
        moves = _choose(*self._templates, instance, noise)
        if self.mode == "rewire":
            return self._redraw(moves, noise.below(2, "side"), noise)
        for side in () if self.mode == "remove" else (0, 1):
            moves = self._redraw(moves, torch.full_like(instance, side), noise.child(side))
        return moves

    def mutate(self, moves: Tensor, noise: Noise) -> Tensor:
        """Each move with one of its nodes drawn anew. The result may not be allowed."""
        side, own = noise.below(2, "side"), self.own[moves[..., 0]]
        if self.mode in ("flip", "add"):
            return self._redraw(moves, side, noise)
        adjacent = _choose(*self._incident, _end(own, side), noise)
        if self.mode == "remove":
            return adjacent
        moved = (moves[..., 2] != own[..., 2]).long()
        other_edge = _with_end(adjacent, noise.below(2, "moved"), _end(moves, moved))
        return torch.where(noise.below(3, "node")[..., None] > 0, other_edge, self._redraw(moves, moved, noise))

    def _redraw(self, moves: Tensor, side: Tensor, noise: Noise) -> Tensor:
        old = _end(moves, side)
        return _with_end(moves, side, random_nodes(self.graphs, self.graphs.batch[old], old, noise))

    def sample(self, instance: Tensor, counts: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """For trial i, `counts[i]` random moves on distinct pairs of `instance[i]`, or as many as there are.

        Returns the moves, trial after trial, and the trial of each.
        """
        moves, trial, missing, attempt = self.own[:0], instance[:0], counts, 0
        while missing.any():
            enough = _EXHAUSTIVE * self._templates[1][instance]
            draws = ((missing + 4 * (missing > 0)) << min(attempt, 24)).minimum(enough)
            owner, place = segments.expand(draws)
            drawn = self.draw(instance[owner], noise.child(attempt).spread(owner, place))
            allowed = self.allowed(drawn)
            trial, order = torch.cat([trial, owner[allowed]]).sort(stable=True)
            moves = torch.cat([moves, drawn[allowed]])[order]
            keys = self.keys(self.toggles(moves)) * len(counts) + trial[:, None]
            fresh = ~repeats(keys.flatten()).view_as(keys).any(1)
            moves, trial = moves[fresh], trial[fresh]
            found = trial.bincount(minlength=len(counts))
            wanted = segments.positions(trial, found) < counts[trial]
            moves, trial, left = moves[wanted], trial[wanted], (counts - found).clamp(min=0)
            missing = left * ((left < missing) | ((draws < enough) & (missing > 0)))
            attempt += 1
        return moves, trial

    def edits(self, moves: Tensor) -> Edits:
        rows = self.toggles(moves).flatten(0, 1)
        new = rows[self.copies(rows) == 0]
        return Edits(torch.isin(self.keys(self.own), self.keys(rows)), new[:, 0], new[:, 1:].T)


def repeats(keys: Tensor) -> Tensor:
    """Flags each key that has come up before along the last axis."""
    ordered, order = keys.sort(stable=True)
    flags = torch.zeros_like(keys, dtype=torch.bool)
    return flags.scatter_(-1, order[..., 1:], ordered[..., 1:] == ordered[..., :-1])


def _choose(rows: Tensor, counts: Tensor, group: Tensor, noise: Noise) -> Tensor:
    return rows[segments.starts(counts)[group] + noise.below(counts[group], "row")]


def _end(moves: Tensor, side: Tensor) -> Tensor:
    return moves.gather(-1, 1 + side[..., None])[..., 0]


def _with_end(moves: Tensor, side: Tensor, node: Tensor) -> Tensor:
    return moves.scatter(-1, 1 + side[..., None], node[..., None])
