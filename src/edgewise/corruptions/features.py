"""Node-feature noise. A node takes the features of another, so one-hot and integer features stay valid."""

import torch
from torch import Tensor

from edgewise.corruptions.labels import FEATURES, node_labels
from edgewise.graph import AnyData, Graphs, segments


def random_donors(graphs: Graphs, counts: Tensor, seed: int) -> Tensor:
    """For each node, the node whose features it gets: itself, but for `counts[i]` nodes of graph i.

    A donor is a random node of the same graph and type whose features differ. A node without one stays.
    """
    labels, group = node_labels(graphs), graphs.batch * len(graphs.nodes.columns) + graphs.nodes.kind
    order = labels.argsort(stable=True)
    order = order[group[order].argsort(stable=True)]  # equal nodes now form runs within their group
    _, run, lengths = (labels + group)[order].unique_consecutive(return_inverse=True, return_counts=True)
    run, sizes = torch.empty_like(run).scatter_(0, order, run), group.bincount()
    others, noise = sizes[group] - lengths[run], graphs.node_noise(seed).child("features")
    place = segments.starts(sizes)[group] + noise.below(others.clamp(min=1), "donor")
    place += lengths[run] * (place >= segments.starts(lengths)[run])
    rank = segments.ranks((others > 0).float(), noise.keys, graphs.batch, graphs.node_counts)
    chosen = (rank < counts[graphs.batch]) & (others > 0)
    return torch.arange(len(labels)).masked_scatter(chosen, order[place[chosen]])


def write_features(graphs: Graphs, donors: Tensor, results: list[AnyData]) -> None:
    """Give the nodes of `results`, copies of the graphs, their donors' features, and record who changed."""
    types = graphs.schema.node_types
    sizes = (graphs.batch * len(types) + graphs.nodes.kind).bincount(minlength=len(graphs) * len(types))
    stores = (result[kind] if graphs.schema.heterogeneous else result for result in results for kind in types)
    for store, rows, first in zip(stores, donors.split(sizes.tolist()), segments.starts(sizes)):
        for key in (key for key in FEATURES if key in store):
            store[key] = store[key].index_select(0, (rows - first).to(store[key].device))
        store["node_changed"] = rows - first != torch.arange(len(rows))
