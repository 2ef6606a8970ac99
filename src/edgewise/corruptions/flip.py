"""Random structural noise, as in the V-InfoR paper."""

import torch
from torch import Tensor

from edgewise.corruptions.edits import Edits
from edgewise.graph import Graphs, segments
from edgewise.graph.adding import random_nodes, random_players

_ROUNDS = 10


def random_flips(graphs: Graphs, counts: Tensor, seed: int) -> Edits:
    """Toggle `counts[i]` distinct pairs of different nodes in graph i, or all pairs if it has fewer.

    A pair is ordered in a directed graph. In a heterogeneous graph, each flip is in the relation of a random
    edge. Real graphs are sparse, so nearly all flips add an edge.
    """
    source, target = graphs.edge_index[:, graphs.leader]
    players = torch.arange(len(source))
    counts = counts * (graphs.total((source != target).long()) > 0)
    templates, ends = players[:0], graphs.edge_index[:, :0]
    for attempt in range(_ROUNDS):  # draw with replacement, ever more, until enough distinct pairs are found
        missing = counts - graphs.player_batch[templates].bincount(minlength=len(graphs))
        if not missing.any():
            break
        instance, place = segments.expand((missing + 4 * (missing > 0)) * 2**attempt)
        noise = graphs.noise(seed).child("flip", attempt).spread(instance, place)
        drawn = random_players(graphs, instance, noise)
        like = torch.stack([source[drawn], target[drawn]])
        nodes = torch.stack([random_nodes(graphs, instance, like[i], noise.child(i)) for i in (0, 1)])
        proper = (nodes[0] != nodes[1]) & (like[0] != like[1])  # a self-loop is no model for an edge
        templates, ends = torch.cat([templates, drawn[proper]]), torch.cat([ends, nodes[:, proper]], 1)
        kept = _first_distinct(_keys(graphs, templates, ends), graphs.player_batch[templates], counts)
        templates, ends = templates[kept], ends[:, kept]
    flipped, present = _keys(graphs, templates, ends), _keys(graphs, players, torch.stack([source, target]))
    new = ~torch.isin(flipped, present)
    return Edits(torch.isin(present, flipped), templates[new], ends[:, new])


def _keys(graphs: Graphs, templates: Tensor, ends: Tensor) -> Tensor:
    """A number for each pair of nodes in a relation, the same both ways round where direction is moot."""
    kinds = graphs.edges.kind[graphs.leader]
    mirrored = (graphs.player.bincount() == 2) & (graphs.per_player(graphs.edges.kind.float()) == kinds)
    first, second = torch.where(mirrored[templates], ends.sort(0).values, ends)
    return (first * len(graphs.nodes) + second) * len(graphs.edges.columns) + kinds[templates]


def _first_distinct(keys: Tensor, instance: Tensor, counts: Tensor) -> Tensor:
    """The positions of each instance's first `counts` distinct keys."""
    ordered, order = keys.sort(stable=True)
    fresh = order[ordered.diff(prepend=ordered.new_tensor([-1])) != 0].sort().values
    fresh = fresh[instance[fresh].argsort(stable=True)]
    owner = instance[fresh]
    return fresh[segments.positions(owner, owner.bincount(minlength=len(counts))) < counts[owner]]
