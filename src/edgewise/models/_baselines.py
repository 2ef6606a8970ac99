"""The networks that `edgewise train` fits: sound first models for a table of graphs, and for one graph's nodes.

Their settings are plain numbers, so that a model can be rebuilt from JSON.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric.typing import OptTensor
from torch_geometric.utils import remove_self_loops

from edgewise.models._ogb_gcn import _embedding
from edgewise.models._seeding import seeded

Width = int | Sequence[int]
"""The number of float columns, or the number of categories in each integer column."""


class Units(nn.Module):
    """The mean and spread of some columns, so that a network can work in standard units whatever the user's are."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean: Tensor
        self.spread: Tensor
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def measure(self, rows: Tensor) -> None:
        """Columns of 0 and 1 stay as they are: scaling would blow up a rare category."""
        for place, column in enumerate(rows.T):
            known = column[~column.isnan()].double()
            if not ((known == 0) | (known == 1)).all():
                self.mean[place], self.spread[place] = known.mean(), float(known.std(correction=0)) or 1.0

    def standard(self, rows: Tensor) -> Tensor:
        return (rows - self.mean.to(rows.device)) / self.spread.to(rows.device)

    def original(self, rows: Tensor) -> Tensor:
        return rows * self.spread + self.mean


class Input(nn.Module):
    """Embeds float columns, in standard units, or integer categories."""

    def __init__(self, width: Width, hidden: int) -> None:
        super().__init__()
        self.units = Units(width) if isinstance(width, int) else None
        self.embed = _embedding(width, hidden)

    def measure(self, rows: Tensor) -> None:
        if self.units is not None:
            self.units.measure(rows)

    def forward(self, rows: Tensor) -> Tensor:
        return self.embed(rows if self.units is None else self.units.standard(rows))


class Baseline(nn.Module):
    """What both networks share. `units` maps the outputs to a regression target's own scale."""

    def __init__(self, features: Width, outputs: int, edge_features: Width, hidden: int) -> None:
        super().__init__()
        self.nodes = Input(features, hidden)
        self.edges = Input(edge_features, hidden) if edge_features else None
        self.units = Units(outputs)


class GraphBaseline(Baseline):
    """Residual GIN layers, read by their mean and their sum: some properties grow with size, and some do not.

    `size` is a typical number of nodes, which keeps the sum on the scale of the mean.
    """

    def __init__(
        self,
        features: Width,
        outputs: int,
        edge_features: Width = 0,
        *,
        size: float = 25,
        hidden: int = 64,
        layers: int = 3,
        seed: int = 0,
    ) -> None:
        conv = gnn.GINEConv if edge_features else gnn.GINConv
        with seeded(seed):
            super().__init__(features, outputs, edge_features, hidden)
            self.convs = nn.ModuleList(conv(_mlp(hidden, hidden, hidden, 0)) for _ in range(layers))
            self.norms = nn.ModuleList(gnn.BatchNorm(hidden, allow_single_element=True) for _ in range(layers))
            self.head = _mlp(2 * hidden, hidden, outputs, 0.2)
        self.size = size

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> Tensor:
        edges = [edge_index] if self.edges is None else [edge_index, self.edges(edge_attr)]
        x = self.nodes(x)
        for conv, norm in zip(self.convs, self.norms):
            x = x + norm(conv(x, *edges)).relu()
        pooled = torch.cat([gnn.global_mean_pool(x, batch), gnn.global_add_pool(x, batch) / self.size], 1)
        return self.units.original(self.head(pooled))


class NodeBaseline(Baseline):
    """Layers that average over neighbours, along the edges and, if `directed`, also against them.

    The last `labels` columns of `x` hold the nodes' known labels. They travel one hop, in the last layer, and never
    along a self-loop. So a node's own label cannot come back to it, and no prediction rests on its own answer.
    """

    def __init__(
        self,
        features: int,
        outputs: int,
        edge_features: Width = 0,
        *,
        labels: int = 0,
        directed: bool = False,
        hidden: int = 32,
        layers: int = 2,
        seed: int = 0,
    ) -> None:
        flows = ["source_to_target", "target_to_source"][: 1 + directed]
        with seeded(seed):
            super().__init__(features, outputs, edge_features, hidden)
            self.labels = nn.Linear(labels, hidden, bias=False) if labels else None
            self.means = nn.ModuleList(_Mean(aggr="mean", flow=flow) for flow in flows)
            self.layers = nn.ModuleList(nn.Linear((1 + len(flows)) * hidden, hidden) for _ in range(layers))
            self.head = nn.Linear(hidden, outputs)
        self.features, self.dropout = features, nn.Dropout(0.3)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        edge_index, edge_attr = remove_self_loops(edge_index, None if self.edges is None else self.edges(edge_attr))
        hidden = self.nodes(x[:, : self.features])
        for layer in self.layers:
            sent = hidden = self.dropout(hidden)
            if self.labels is not None and layer is self.layers[-1]:
                sent = sent + self.labels(x[:, self.features :])
            hidden = layer(torch.cat([hidden, *(mean(sent, edge_index, edge_attr) for mean in self.means)], 1)).relu()
        return self.units.original(self.head(hidden))


class _Mean(gnn.MessagePassing):
    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: OptTensor) -> Tensor:
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_j: Tensor, edge_attr: OptTensor) -> Tensor:  # PyG cannot parse a union written with a bar
        return x_j if edge_attr is None else x_j * edge_attr.sigmoid()


def _mlp(features: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, outputs))
