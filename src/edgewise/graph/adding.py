"""New edges, each modelled on an existing one so that its type and features are valid."""

from dataclasses import replace

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.graph.graphs import Graphs
from edgewise.graph.noise import Noise


def random_players(graphs: Graphs, instance: Tensor, noise: Noise) -> Tensor:
    """One player from each listed instance, which must have some."""
    counts = graphs.player_counts
    return segments.starts(counts)[instance] + noise.below(counts[instance], "player")


def random_nodes(graphs: Graphs, instance: Tensor, like: Tensor, noise: Noise) -> Tensor:
    """One node from each listed instance, of the same type as node `like`; -1 where there is none."""
    types = len(graphs.nodes.columns)
    counts = (graphs.batch * types + graphs.nodes.kind).bincount(minlength=len(graphs) * types)
    block = instance * types + graphs.nodes.kind[like]
    nodes = segments.starts(counts)[block] + noise.below(counts[block].clamp(min=1), "node")
    return nodes.masked_fill(counts[block] == 0, -1)


def add_players(graphs: Graphs, templates: Tensor, ends: Tensor) -> tuple[Graphs, Tensor]:
    """Copy each player in `templates` to run between `ends[0]` and `ends[1]`, nodes of one instance.

    Also returns, for each player of the result, its number before, or -1 if it is new.
    """
    old = len(graphs.leader)
    by_player, owner = segments.members(graphs.player_sizes, templates)
    columns = graphs.player.argsort(stable=True)[by_player]
    forward = columns == graphs.leader[templates][owner]
    edge_index = torch.cat([graphs.edge_index, torch.where(forward, ends[:, owner], ends[:, owner].flip(0))], 1)
    columns = torch.cat([torch.arange(len(graphs.edges), device=graphs.device), columns])
    player = torch.cat([graphs.player, old + owner])
    instance, order = graphs.batch[edge_index[0]].sort(stable=True)
    pair = instance * (old + len(templates)) + player[order]
    result = replace(graphs.with_edges(columns[order]), edge_index=edge_index[:, order], pair=pair)
    before = player[order][result.leader]
    return result, before.masked_fill(before >= old, -1)
