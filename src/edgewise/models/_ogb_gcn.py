"""The GCN with edge features of the Open Graph Benchmark (Hu et al. 2020), which V-InfoR explains."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric import nn as gnn

from edgewise.errors import InputError
from edgewise.models._seeding import seeded

# How many values each column of OGB's atom and bond features can take.
ATOM_CATEGORIES = (119, 5, 12, 12, 10, 6, 6, 2, 2)
BOND_CATEGORIES = (5, 6, 2)


class OGBGCN(nn.Module):
    """GCN layers with edge features, batch norm and dropout, then mean pooling and a linear layer.

    `features` and `edge_features` are each a width, for float features, or the number of categories in
    each column, for integer features. `OGBGCN.molhiv()` and `OGBGCN.ppa()` fill them in.
    """

    def __init__(
        self,
        features: int | Sequence[int],
        outputs: int,
        edge_features: int | Sequence[int],
        *,
        hidden: int = 300,
        layers: int = 5,
        dropout: float = 0.5,
        seed: int = 0,
    ) -> None:
        super().__init__()
        with seeded(seed):
            self.embed_nodes = _embedding(features, hidden)
            self.count_neighbours = gnn.SimpleConv(aggr="sum")
            self.convs = nn.ModuleList(_EdgeGCNConv(edge_features, hidden) for _ in range(layers))
            self.norms = nn.ModuleList(gnn.BatchNorm(hidden, allow_single_element=True) for _ in range(layers))
            self.dropout = nn.Dropout(dropout)
            self.head = nn.Linear(hidden, outputs)

    @classmethod
    def molhiv(cls, **settings: Any) -> Self:
        """The model for ogbg-molhiv: integer atom and bond features, one logit."""
        return cls(ATOM_CATEGORIES, 1, BOND_CATEGORIES, **settings)

    @classmethod
    def ppa(cls, **settings: Any) -> Self:
        """The model for ogbg-ppa: a constant node feature, 7 edge features, 37 classes."""
        return cls(1, 37, 7, **settings)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> Tensor:
        if edge_attr is None:
            raise InputError("OGBGCN needs edge features, but the graph has no edge_attr.")
        x = self.embed_nodes(x)
        # Degrees come from message passing, so that a mask on the messages lowers them as deletion does.
        scale = (1 + self.count_neighbours(x.new_ones(len(x), 1), edge_index)).rsqrt()
        for depth, (conv, norm) in enumerate(zip(self.convs, self.norms), start=1):
            x = norm(conv(x, edge_index, edge_attr, scale))
            x = self.dropout(x.relu() if depth < len(self.convs) else x)
        return self.head(gnn.global_mean_pool(x, batch))


class _EdgeGCNConv(gnn.MessagePassing):
    """h_i = sum of relu(W x_j + e_ji) / sqrt(d_i d_j) over i and its neighbours; e_ii is learned."""

    def __init__(self, edge_features: int | Sequence[int], hidden: int) -> None:
        super().__init__(aggr="sum")
        self.linear = nn.Linear(hidden, hidden)
        self.embed_edges = _embedding(edge_features, hidden)
        self.self_loop = nn.Parameter(torch.randn(hidden))

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, scale: Tensor) -> Tensor:
        x = self.linear(x)
        received = self.propagate(edge_index, x=x, edge_attr=self.embed_edges(edge_attr), scale=scale)
        return scale * (received + scale * (x + self.self_loop).relu())

    def message(self, x_j: Tensor, edge_attr: Tensor, scale_j: Tensor) -> Tensor:
        return scale_j * (x_j + edge_attr).relu()


class _ColumnEmbedding(nn.Module):
    """The sum of one learned vector per column of categories."""

    def __init__(self, categories: Sequence[int], hidden: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(count, hidden) for count in categories)
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight)

    def forward(self, rows: Tensor) -> Tensor:
        first, *others = (table(column) for table, column in zip(self.tables, rows.T, strict=True))
        return sum(others, first)


def _embedding(features: int | Sequence[int], hidden: int) -> nn.Module:
    return _ColumnEmbedding(features, hidden) if isinstance(features, Sequence) else nn.Linear(features, hidden)
