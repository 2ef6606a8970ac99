"""Small random graphs for the zoo. They draw on PyTorch's global generator, which the caller seeds."""

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import remove_self_loops, to_undirected

WIDTH, EDGE_WIDTH, RELATIONS = 6, 3, 3
RATES, RATED, FOLLOWS = ("user", "rates", "item"), ("item", "rev_rates", "user"), ("user", "follows", "user")
METADATA = (["user", "item"], [RATES, RATED, FOLLOWS])


def graph(nodes: int, edges: int, directed: bool = False) -> Data:
    """Every attribute that some model in the zoo reads."""
    index = remove_self_loops(torch.randint(nodes, (2, edges)))[0]
    index = index.unique(dim=1) if directed else to_undirected(index)
    return _dressed(index, nodes)


def _dressed(index: torch.Tensor, nodes: int) -> Data:
    shared = torch.rand(nodes, EDGE_WIDTH)[index].sum(0)  # the same in both directions
    return Data(
        x=torch.randn(nodes, WIDTH),
        edge_index=index,
        edge_attr=shared,
        edge_type=index.sum(0) % RELATIONS,
        pos=torch.randn(nodes, 3),
    )


def small_graphs() -> list[Data]:
    """Undirected, directed, with self-loops, with duplicate edges and an isolated node, and without edges."""
    odd = graph(7, 9).edge_index
    loops = torch.cat([torch.tensor([[2, 5], [2, 5]]), odd], 1)
    doubled = torch.cat([odd, odd[:, :1], odd[:, :1].flip(0)], 1)
    return [
        graph(9, 13),
        graph(8, 14, True),
        _dressed(loops, 7),
        _dressed(doubled, 8),
        graph(3, 0),
        graph(12, 16),
    ]


def simple_graphs() -> list[Data]:
    return [graph(9, 13), graph(8, 10), graph(12, 16)]


def network() -> list[Data]:
    """Sparse enough that a node's neighbourhood is a small part of it."""
    return [graph(120, 150)]


def typed_graph(users: int = 40, items: int = 30) -> HeteroData:
    """A relation with its reverse, a directed one, and features of two widths."""
    data = HeteroData()
    data["user"].x, data["item"].x = torch.randn(users, WIDTH), torch.randn(items, WIDTH - 2)
    rates = torch.stack([torch.randint(users, (users + items,)), torch.randint(items, (users + items,))]).unique(dim=1)
    data[RATES].edge_index, data[RATED].edge_index = rates, rates.flip(0)
    data[FOLLOWS].edge_index = graph(users, users // 2, True).edge_index
    return data
