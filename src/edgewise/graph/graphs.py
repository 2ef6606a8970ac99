"""A disjoint union of instances, and the edits that explainers make to it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.graph.noise import Noise, scramble
from edgewise.graph.schema import AnyData, Schema
from edgewise.graph.sums import Route, lookup
from edgewise.graph.table import Table


@dataclass(frozen=True, eq=False)
class Graphs:
    """Instances side by side: whole graphs, or the neighbourhoods of nodes or links.

    Nodes and edges of all types share one numbering, so nothing below depends on whether the graphs are
    heterogeneous. Both are stored instance after instance. A *player* is what an explainer scores and
    deletes: the two columns of an undirected edge, or the one column of a directed edge.
    """

    schema: Schema
    nodes: Table
    edges: Table
    wholes: Table
    """One row of graph-level attributes per instance."""
    edge_index: Tensor
    batch: Tensor
    """The instance of each node."""
    pair: Tensor
    """A label per edge, equal within a player and rising from instance to instance."""
    node_ids: Tensor
    edge_ids: Tensor
    """With `node_ids`: the numbers that the caller's graph gives to the nodes and edges."""
    roots: Tensor
    """The nodes at which each instance is read: none for a graph, one for a node, two for a link."""
    sources: tuple[AnyData | None, ...]
    """The caller's graph, for each instance that has all of its nodes."""

    def __len__(self) -> int:
        return len(self.roots)

    @property
    def device(self) -> torch.device:
        return self.batch.device

    @cached_property
    def edge_batch(self) -> Tensor:
        return self.batch[self.edge_index[0]]

    @cached_property
    def player(self) -> Tensor:
        """The player of each edge."""
        return segments.numbered(self.pair)

    @cached_property
    def leader(self) -> Tensor:
        """The first edge of each player."""
        columns = torch.arange(len(self.edges), device=self.device)
        first = columns.new_zeros(int(self.player.max()) + 1 if len(columns) else 0)
        return first.scatter_reduce_(0, self.player, columns, "amin", include_self=False)

    @cached_property
    def player_sizes(self) -> Tensor:
        """How many edges each player has."""
        return self.player.bincount()

    @cached_property
    def player_ends(self) -> Tensor:
        """Like `edge_index`, with a column per player."""
        return self.edge_index[:, self.leader]

    @cached_property
    def player_batch(self) -> Tensor:
        return self.edge_batch[self.leader]

    @cached_property
    def node_counts(self) -> Tensor:
        return self.batch.bincount(minlength=len(self))

    @cached_property
    def edge_counts(self) -> Tensor:
        return self.edge_batch.bincount(minlength=len(self))

    @cached_property
    def player_counts(self) -> Tensor:
        return self.player_batch.bincount(minlength=len(self))

    @cached_property
    def lookups(self) -> tuple[Route, ...]:
        """The routes that fetch each edge's source row and target row from a table of nodes."""
        return tuple(lookup(ends, len(self.nodes)) for ends in self.edge_index)

    @cached_property
    def two_way_edge_index(self) -> Tensor:
        """`edge_index` with a reverse for each directed edge, so that every edge informs both of its ends."""
        one_way = self.player_sizes[self.player] == 1
        return torch.cat([self.edge_index, self.edge_index[:, one_way].flip(0)], 1)

    def total(self, values: Tensor) -> Tensor:
        """Sum one value per player into one per instance."""
        return segments.total(values, self.player_batch, len(self))

    def mean(self, values: Tensor) -> Tensor:
        return self.total(values) / self.player_counts.clamp(min=1)

    def node_mean(self, rows: Tensor) -> Tensor:
        """Average one row per node into one per instance."""
        return segments.total(rows, self.batch, len(self)) / self.node_counts[:, None]

    def per_player(self, values: Tensor) -> Tensor:
        """Average one value per edge into one per player."""
        return segments.total(values, self.player, len(self.leader)) / self.player_sizes

    @cached_property
    def _keys(self) -> Tensor:
        source, target = self.node_ids[self.edge_index]
        edges = segments.total(scramble(scramble(source) + target), self.edge_batch, len(self))
        return edges + self.node_counts + scramble(self.node_ids[self.roots]).sum(1)

    def noise(self, seed: int) -> Noise:
        """A stream per instance that follows from its structure, wherever it stands in a call."""
        return Noise(self._keys).child(seed)

    def node_noise(self, seed: int) -> Noise:
        return self.noise(seed).child("node").spread(self.batch, self.node_ids)

    def player_noise(self, seed: int) -> Noise:
        if seed not in self._player_noise:
            self._player_noise[seed] = self.noise(seed).spread(self.player_batch, self.edge_ids[self.leader])
        return self._player_noise[seed]

    @cached_property
    def _player_noise(self) -> dict[int, Noise]:
        return {}

    def ranks(self, scores: Tensor, seed: int) -> Tensor:
        """Each player's rank in its instance, from 0 for the best. Ties fall at random, never by numbering."""
        ties = self.player_noise(seed).child("ties").keys
        return segments.ranks(scores, ties, self.player_batch, self.player_counts)

    def top(self, scores: Tensor, sizes: Tensor, seed: int) -> Tensor:
        """Flag the `sizes` best players of each instance."""
        return self.ranks(scores, seed) < sizes[self.player_batch]

    def keep(self, players: Tensor, drop_isolated: bool = False) -> Self:
        """Delete every player that is not flagged.

        With `drop_isolated`, nodes that this leaves without an edge go too. Roots stay, and so do the nodes
        of an instance that would have none left.
        """
        part = self.with_edges(players[self.player].nonzero().view(-1))
        if not drop_isolated:
            return part
        stays = torch.ones_like(self.batch, dtype=torch.bool)
        stays[self.edge_index.flatten()] = False
        stays[part.edge_index.flatten()] = True
        stays[self.roots.flatten()] = True
        stays |= (self.batch[stays].bincount(minlength=len(self)) == 0)[self.batch]
        number = stays.cumsum(0) - 1
        return replace(
            part,
            nodes=self.nodes[stays],
            batch=self.batch[stays],
            node_ids=self.node_ids[stays],
            edge_index=number[part.edge_index],
            roots=number[self.roots],
        )

    def with_edges(self, columns: Tensor) -> Self:
        """The same nodes with only these edges, which must stay in the order of their instances."""
        return replace(
            self,
            edges=self.edges[columns],
            edge_index=self.edge_index.index_select(1, columns),
            pair=self.pair[columns],
            edge_ids=self.edge_ids[columns],
        )

    def take(self, instances: Tensor) -> Self:
        """A union of the given instances, in that order. Repeats become separate copies."""
        nodes, batch = segments.members(self.node_counts, instances)
        edges, owner = segments.members(self.edge_counts, instances)
        shift = segments.shifts(self.node_counts, instances)
        return replace(
            self,
            nodes=self.nodes[nodes],
            edges=self.edges[edges],
            wholes=self.wholes[instances],
            edge_index=self.edge_index[:, edges] + shift[owner],
            batch=batch,
            pair=self.player[edges] + segments.shifts(self.player_counts, instances)[owner],
            node_ids=self.node_ids[nodes],
            edge_ids=self.edge_ids[edges],
            roots=self.roots[instances] + shift[:, None],
            sources=tuple(self.sources[i] for i in instances.tolist()),
        )

    def __add__(self, other: Self) -> Self:
        """These instances, then the other's."""
        return replace(
            self,
            nodes=self.nodes + other.nodes,
            edges=self.edges + other.edges,
            wholes=self.wholes + other.wholes,
            edge_index=torch.cat([self.edge_index, other.edge_index + len(self.nodes)], 1),
            batch=torch.cat([self.batch, other.batch + len(self)]),
            pair=torch.cat([self.player, other.player + len(self.leader)]),
            node_ids=torch.cat([self.node_ids, other.node_ids]),
            edge_ids=torch.cat([self.edge_ids, other.edge_ids]),
            roots=torch.cat([self.roots, other.roots + len(self.nodes)]),
            sources=self.sources + other.sources,
        )

    def to(self, device: torch.device) -> Self:
        if device == self.device:
            return self
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {k: v.to(device) for k, v in parts.items() if isinstance(v, Tensor | Table)}
        return replace(self, **moved)
