"""Graphs with planted motifs, after Ying et al. 2019, Luo et al. 2020 and Wang et al. 2021.

All are undirected, connected and simple. `edge_truth` flags both directions of every motif edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
import torch
from numpy.random import Generator, default_rng
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask, to_undirected

from edgewise.datasets._split import split_indices
from edgewise.errors import InputError


@dataclass(frozen=True)
class _Motif:
    """Node 0 is the one joined to the base. `roles` are the nodes' classes; base nodes have class 0."""

    edges: Sequence[tuple[int, int]]
    roles: Sequence[int]


def _cycle(length: int) -> _Motif:
    return _Motif(list(nx.cycle_graph(length).edges), [1] * length)


HOUSE = _Motif([(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)], [1, 1, 2, 2, 3])
GRID = _Motif(list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3)).edges), [1] * 9)


def ba_3motifs(count: int = 3000, seed: int = 0) -> list[Data]:
    """Barabási-Albert trees, each with a house (class 0), a 5-cycle (1) or a 3 x 3 grid (2).

    A graph has 17 to 27 nodes whatever its class, numbered at random, each with four constant features.
    """
    return _classified_graphs([HOUSE, _cycle(5), GRID], range(17, 28), torch.ones(4), count, seed)


def ba_2motifs(count: int = 1000, seed: int = 0) -> list[Data]:
    """Barabási-Albert trees of 20 nodes, each with a 5-cycle (class 0) or a house (1), numbered at random."""
    return _classified_graphs([_cycle(5), HOUSE], [25], torch.full((10,), 0.1), count, seed)


def ba_shapes(seed: int = 0) -> Data:
    """80 houses on a Barabási-Albert graph. Node classes: base (0), eaves (1), floor (2), roof (3)."""
    rng = default_rng(seed)
    return _classified_nodes(_houses(rng), rng)


def ba_community(seed: int = 0) -> Data:
    """Two BA-Shapes graphs joined by 350 edges. The second has classes 4 to 7; features tell them apart."""
    rng = default_rng(seed)
    first, second = _houses(rng), _houses(rng)
    size = len(first)
    nx.set_node_attributes(second, {node: role + 4 for node, role in _roles(second).items()}, "role")
    graph = nx.disjoint_union(first, second)
    _add_random_edges(graph, 350, range(size), range(size, 2 * size), rng)
    x = rng.normal(size=(2 * size, 10))
    x[:, :2] = x[:, :2] * 0.5**0.5 + np.repeat([[-1], [1]], size, axis=0)
    data = _classified_nodes(graph, rng)
    data.x = torch.from_numpy(x).float()
    return data


def tree_cycles(seed: int = 0) -> Data:
    """60 6-cycles on a binary tree of 511 nodes. Node classes: tree (0), cycle (1)."""
    rng = default_rng(seed)
    return _classified_nodes(_plant(nx.balanced_tree(2, 8), _cycle(6), rng, copies=60, noise=41), rng)


def tree_grid(seed: int = 0) -> Data:
    """80 grids of 3 x 3 nodes on a binary tree of 511 nodes. Node classes: tree (0), grid (1)."""
    rng = default_rng(seed)
    return _classified_nodes(_plant(nx.balanced_tree(2, 8), GRID, rng, copies=80, noise=15), rng)


def _houses(rng: Generator) -> nx.Graph:
    return _plant(nx.barabasi_albert_graph(300, 5, seed=rng), HOUSE, rng, copies=80, noise=20)


def _plant(graph: nx.Graph, motif: _Motif, rng: Generator, *, copies: int = 1, noise: int = 0) -> nx.Graph:
    """Hang copies of the motif on distinct nodes of `graph`, then add `noise` edges anywhere."""
    for anchor in rng.choice(len(graph), copies, replace=False).tolist():
        first = len(graph)
        graph.add_nodes_from((first + node, {"role": role}) for node, role in enumerate(motif.roles))
        graph.add_edges_from(((first + u, first + v) for u, v in motif.edges), truth=True)
        graph.add_edge(anchor, first)
    _add_random_edges(graph, noise, range(len(graph)), range(len(graph)), rng)
    return graph


def _add_random_edges(graph: nx.Graph, count: int, sources: range, targets: range, rng: Generator) -> None:
    while count:
        u, v = (int(rng.integers(nodes.start, nodes.stop)) for nodes in (sources, targets))
        if u != v and not graph.has_edge(u, v):
            graph.add_edge(u, v)
            count -= 1


def _classified_graphs(
    motifs: Sequence[_Motif], sizes: Sequence[int], features: Tensor, count: int, seed: int
) -> list[Data]:
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"count must be a positive integer, not {count!r}.")
    rng = default_rng(seed)
    graphs = []
    for label in (rng.permutation(count) % len(motifs)).tolist():
        motif, size = motifs[label], int(rng.choice(sizes))
        # A tree has no cycle, so the planted motif is the only one in the graph.
        graph = _plant(nx.barabasi_albert_graph(size - len(motif.roles), 1, seed=rng), motif, rng)
        graphs.append(_to_data(graph, rng.permutation(size), features.repeat(size, 1), [label]))
    return graphs


def _classified_nodes(graph: nx.Graph, rng: Generator) -> Data:
    size = len(graph)
    data = _to_data(graph, np.arange(size), torch.ones(size, 10), list(_roles(graph).values()))
    for part, nodes in zip(("train", "val", "test"), split_indices(size, (0.8, 0.1, 0.1), rng)):
        data[f"{part}_mask"] = index_to_mask(torch.from_numpy(nodes), size)
    return data


def _roles(graph: nx.Graph) -> dict[int, int]:
    return dict(graph.nodes(data="role", default=0))


def _to_data(graph: nx.Graph, numbering: np.ndarray, x: Tensor, y: Sequence[int]) -> Data:
    edges = np.array(list(graph.edges(data="truth", default=False)))
    # This also sorts the edges, so their order says no more about the motif than the numbering does.
    edge_index, truth = to_undirected(torch.from_numpy(numbering[edges[:, :2].T]), torch.from_numpy(edges[:, 2]))
    return Data(x=x, edge_index=edge_index, y=torch.tensor(y), edge_truth=truth.bool())
