"""The graphs of MixupExplainer: each instance joined with a partner."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.graph.adding import add_players, random_nodes, random_players
from edgewise.graph.graphs import Graphs
from edgewise.graph.noise import Noise


@dataclass(frozen=True)
class Mixture:
    graphs: Graphs
    source: Tensor
    """For each player, the one that it copies in the unmixed union, or -1 for a cross edge."""
    own: Tensor
    """Flags the players that come from the instance itself, and not from its partner."""


def side_by_side(graphs: Graphs, partner: Tensor, cross_edges: int, noise: Noise) -> Mixture:
    """The block form: both graphs' nodes, and random edges between the two."""
    order = torch.stack([torch.arange(len(graphs), device=graphs.device), partner], 1).flatten()
    halves = graphs.take(order)
    joined = replace(
        halves,
        batch=halves.batch // 2,
        wholes=graphs.wholes,
        roots=halves.roots[::2],
        sources=(None,) * len(graphs),
    )
    instance, place = segments.expand(torch.where(joined.player_counts > 0, cross_edges, 0))
    noise = noise.spread(instance, place)
    templates = random_players(joined, instance, noise)
    like, side = joined.edge_index[:, joined.leader[templates]], noise.below(2, "side")
    ends = torch.stack([random_nodes(halves, 2 * instance + (side ^ i), like[i], noise.child(i)) for i in (0, 1)])
    possible = (ends >= 0).all(0)
    mixed, before = add_players(joined, templates[possible], ends[:, possible])
    source, half = segments.members(graphs.player_counts, order)
    return Mixture(mixed, source[before].masked_fill(before < 0, -1), (half[before] % 2 == 0) & (before >= 0))


def overlaid(graphs: Graphs, partner: Tensor) -> Mixture:
    """The form in the authors' code for graph tasks: the partner's edges, laid over the instance's nodes."""
    templates, instance = segments.members(graphs.player_counts, partner)
    first = segments.starts(graphs.node_counts)
    ends = graphs.edge_index[:, graphs.leader[templates]] - first[partner][instance]
    fits = (ends < graphs.node_counts[instance]).all(0)
    mixed, before = add_players(graphs, templates[fits], (ends + first[instance])[:, fits])
    return Mixture(mixed, before.masked_scatter(before < 0, templates[fits]), before >= 0)
