"""The small networks that the V-InfoR and MixupExplainer papers explain.

Each maps `features` columns of `x` to `outputs` logits or values. `seed` fixes the first weights.
"""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric import nn as gnn

from edgewise.errors import InputError, unknown
from edgewise.models._seeding import seeded


class GIN(nn.Module):
    """V-InfoR's Mutagenicity model: GIN layers with batch norm, mean pooling and an MLP.

    With `edge_features`, the width of `edge_attr`, the messages carry edge features (GINE).
    """

    def __init__(
        self,
        features: int,
        outputs: int,
        edge_features: int | None = None,
        *,
        hidden: int = 64,
        layers: int = 2,
        seed: int = 0,
    ) -> None:
        super().__init__()
        conv = gnn.GINEConv if edge_features else gnn.GINConv
        with seeded(seed):
            self.embed_nodes = nn.Linear(features, hidden)
            self.embed_edges = nn.Linear(edge_features, hidden) if edge_features else None
            self.convs = nn.ModuleList(conv(_mlp(hidden, 2 * hidden, hidden)) for _ in range(layers))
            self.norms = nn.ModuleList(gnn.BatchNorm(hidden, allow_single_element=True) for _ in range(layers))
            self.head = _mlp(hidden, hidden, outputs)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> Tensor:
        if self.embed_edges is not None and edge_attr is None:
            raise InputError("This GIN was built with edge_features, but the graph has no edge_attr.")
        edges = [edge_index] if self.embed_edges is None else [edge_index, self.embed_edges(edge_attr)]
        x = self.embed_nodes(x)
        for conv, norm in zip(self.convs, self.norms):
            x = norm(conv(x, *edges)).relu()
        return self.head(gnn.global_mean_pool(x, batch))


class LEConvNet(nn.Module):
    """V-InfoR's BA-3Motifs model: LEConv layers, mean pooling and an MLP. It ignores `edge_attr`."""

    def __init__(self, features: int, outputs: int, *, hidden: int = 64, layers: int = 2, seed: int = 0) -> None:
        super().__init__()
        with seeded(seed):
            self.embed_nodes = nn.Linear(features, hidden)
            self.convs = nn.ModuleList(gnn.LEConv(hidden, hidden) for _ in range(layers))
            self.head = _mlp(hidden, hidden, outputs)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> Tensor:
        x = self.embed_nodes(x)
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(gnn.global_mean_pool(x, batch))


class GCN(nn.Module):
    """MixupExplainer's model: GCN layers, each scaled to unit length. It ignores `edge_attr`.

    A linear layer reads the maximum and mean of the last layer at `level="graph"`, and all layers side by
    side at `level="node"`.
    """

    def __init__(
        self,
        features: int,
        outputs: int,
        *,
        level: Literal["graph", "node"] = "graph",
        hidden: int = 20,
        layers: int = 3,
        seed: int = 0,
    ) -> None:
        super().__init__()
        readouts = {"graph": 2, "node": layers}
        if level not in readouts:
            raise unknown("level", level, readouts)
        self.level = level
        with seeded(seed):
            self.convs = nn.ModuleList(gnn.GCNConv(*pair) for pair in pairwise([features, *[hidden] * layers]))
            self.head = nn.Linear(readouts[level] * hidden, outputs)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> Tensor:
        readouts = []
        for conv in self.convs:
            x = normalize(conv(x, edge_index)).relu()
            readouts.append(x)
        if self.level == "graph":
            readouts = [gnn.global_max_pool(x, batch), gnn.global_mean_pool(x, batch)]
        return self.head(torch.cat(readouts, dim=1))


def _mlp(features: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
