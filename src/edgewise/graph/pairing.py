"""Which columns of `edge_index` are the two directions of one undirected edge."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from edgewise.graph import segments
from edgewise.graph.schema import Schema


def pair_labels(edge_index: Tensor, batch: Tensor, kind: Tensor, schema: Schema) -> Tensor:
    """For each column, the first column of its player.

    A graph is undirected if every edge has a reverse; then the k-th copy of (u, v) pairs with the k-th copy
    of (v, u). In a directed graph, two edges that happen to be reciprocal stay apart. A heterogeneous graph
    is judged relation by relation, each against itself or against a relation that runs the other way.
    """
    labels = torch.arange(edge_index.size(1))
    free = torch.ones_like(labels, dtype=torch.bool)
    for one, other in _opposites(schema):
        columns = (free & ((kind == one) | (kind == other))).nonzero().view(-1)
        forward, backward = (columns[side] for side in _match(edge_index[:, columns], batch))
        labels[forward] = labels[backward] = torch.minimum(forward, backward)
        free[forward] = free[backward] = False
    return labels


def _opposites(schema: Schema) -> Iterator[tuple[int, int]]:
    """Pairs of relations that could mirror each other, the likeliest first."""
    types, ends = schema.edge_types, schema.ends
    pairs = [(a, b) for a, b in combinations_with_replacement(range(len(types)), 2) if ends[a] == ends[b][::-1]]
    yield from (pair for pair in pairs if pair[0] == pair[1])
    others = [pair for pair in pairs if pair[0] != pair[1]]
    yield from sorted(others, key=lambda pair: types[pair[1]][1] != f"rev_{types[pair[0]][1]}")


def _match(edge_index: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
    """Aligned lists of columns and their reverses, from the graphs in which all of them have one."""
    source, target = edge_index
    keys, order = (torch.minimum(source, target) * len(batch) + torch.maximum(source, target)).sort(stable=True)
    direction, graph = (target - source).sign()[order], batch[source[order]]
    distinct, run = keys.unique_consecutive(return_inverse=True)
    unbalanced = segments.total(direction, run, len(distinct)) != 0
    directed = torch.zeros(int(batch.max()) + 1 if len(batch) else 0, dtype=torch.bool)
    directed[graph[unbalanced[run]]] = True
    direction *= ~directed[graph]
    return order[direction > 0], order[direction < 0]
