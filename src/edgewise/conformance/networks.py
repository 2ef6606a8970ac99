"""The models of the zoo, written the way people write them."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric import utils

from edgewise.conformance.samples import METADATA, RATES, WIDTH

HIDDEN, CLASSES = 8, 3


class Stack(nn.Module):
    """Two layers and a head. `extra` names the attributes that the layers take after `edge_index`."""

    def __init__(self, layer: Callable[[], nn.Module], *extra: str, pool: bool = True, outputs: int = CLASSES) -> None:
        super().__init__()
        self.extra, self.pool = extra, pool
        self.embed, self.head = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, outputs)
        self.layers = nn.ModuleList([layer(), layer()])

    def forward(self, data: Any) -> Any:
        x = self.embed(data.x)
        for layer in self.layers:
            x = layer(x, data.edge_index, **{name: data[name] for name in self.extra}).tanh()
        return self.head(gnn.global_mean_pool(x, data.batch) if self.pool else x)


class Plain(nn.Module):
    """A GCN with named inputs. `finish` shapes the output, and `rewire` changes the edges on the way in."""

    def __init__(
        self,
        outputs: int = CLASSES,
        finish: Callable[[Tensor, Tensor], Any] = lambda out, pooled: out,
        rewire: Callable[[Tensor], Tensor] = lambda edge_index: edge_index,
        embed: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.finish, self.rewire, self.embed = finish, rewire, embed or nn.Linear(WIDTH, HIDDEN)
        self.first, self.second = gnn.GCNConv(HIDDEN, HIDDEN), gnn.GraphConv(HIDDEN, HIDDEN)
        self.head = nn.Linear(HIDDEN, outputs)

    def forward(self, x: Any, edge_index: Tensor, batch: Tensor, edge_weight: Tensor | None = None) -> Any:
        x = torch.ones(len(batch), WIDTH, device=batch.device) if x is None else x
        x = self.embed(x).view(len(batch), -1, HIDDEN).sum(1)
        edge_index = self.rewire(edge_index)
        x = self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)
        pooled = gnn.global_add_pool(x, batch)
        return self.finish(self.head(pooled), pooled)


class Scriptable(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer, self.head = gnn.GraphConv(WIDTH, HIDDEN), nn.Linear(HIDDEN, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        return self.head(gnn.global_add_pool(self.layer(x, edge_index).relu(), batch))


class Matrix(nn.Module):
    """Takes the adjacency as a matrix."""

    def __init__(self, layer: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        self.first, self.second = layer(WIDTH, HIDDEN), layer(HIDDEN, CLASSES)

    def forward(self, x: Tensor, adj_t: Tensor) -> Tensor:
        return self.second(self.first(x, adj_t).relu(), adj_t).reshape(len(x), -1)


class TutorialGCN(gnn.MessagePassing):
    """Counts degrees itself, as in PyG's tutorial and OGB's examples."""

    def __init__(self) -> None:
        super().__init__(aggr="add")
        self.linear = nn.Linear(HIDDEN, HIDDEN)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        row, col = edge_index
        scale = (utils.degree(row, len(x), x.dtype) + 1).pow(-0.5)
        return self.propagate(edge_index, x=self.linear(x), norm=scale[row] * scale[col]) + x * scale[:, None]

    def message(self, x_j: Tensor, norm: Tensor) -> Tensor:
        return norm.view(-1, 1) * x_j


class Handwritten(nn.Module):
    """Gated messages in plain PyTorch."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Linear(2 * HIDDEN, HIDDEN)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        source, target = edge_index[0], edge_index[1]
        gate = self.gate(torch.cat([x[source], x[target]], 1)).sigmoid()
        total = torch.zeros_like(x).index_add(0, target, gate) + 1e-6
        return x + torch.zeros_like(x).index_add(0, target, gate * x[source]) / total


class Opaque(nn.Module):
    """Reaches its neighbours through NumPy, where no mask can follow."""

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        source, target = torch.as_tensor(edge_index.cpu().numpy().copy(), device=x.device)
        return x.index_add(0, target, x[source])


class Dense(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = gnn.DenseGCNConv(HIDDEN, HIDDEN)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        x, real = utils.to_dense_batch(x, batch)
        return self.layer(x, utils.to_dense_adj(edge_index, batch), real)[real]


class VirtualNode(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = gnn.SAGEConv(HIDDEN, HIDDEN)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        spokes = torch.stack([torch.arange(len(x), device=x.device), len(x) + batch])
        nodes = torch.cat([x, gnn.global_mean_pool(x, batch)])
        return self.layer(nodes, torch.cat([edge_index, spokes, spokes.flip(0)], 1))[: len(x)]


class Pooled(nn.Module):
    """Coarsens the graph between its layers."""

    def __init__(self, pool: nn.Module) -> None:
        super().__init__()
        self.first, self.pool, self.second = (
            gnn.GraphConv(WIDTH, HIDDEN),
            pool,
            gnn.GraphConv(HIDDEN, CLASSES),
        )

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        x, edge_index, *rest = self.pool(self.first(x, edge_index).tanh(), edge_index, batch=batch)
        batch = rest[0] if isinstance(self.pool, gnn.EdgePooling) else rest[1]
        return gnn.global_mean_pool(self.second(x, edge_index), batch)


class Links(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = gnn.GCN(WIDTH, HIDDEN, 2)

    def forward(self, x: Tensor, edge_index: Tensor, edge_label_index: Tensor) -> Tensor:
        z = self.encoder(x, edge_index)
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(-1) - 0.1


class NodeTable(nn.Module):
    """Learns an embedding for each node number, and so needs the nodes of its own graph."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.table, self.layers = nn.Embedding(nodes, WIDTH), gnn.GraphSAGE(WIDTH, HIDDEN, 2, CLASSES)

    def forward(self, edge_index: Tensor) -> Tensor:
        return self.layers(self.table.weight, edge_index)


class Typed(nn.Module):
    """Two heterogeneous layers, read per user, per rating or per graph."""

    def __init__(self, layer: Callable[[], nn.Module], level: str = "node") -> None:
        super().__init__()
        self.level, self.layers = level, nn.ModuleList([layer(), layer()])
        self.head = nn.Linear(HIDDEN, CLASSES)

    def forward(self, data: Any) -> Any:
        x = data.x_dict
        for layer in self.layers:
            x = {kind: F.elu(rows) for kind, rows in layer(x, data.edge_index_dict).items()}
        if self.level == "link":
            users, items = data[RATES].edge_label_index
            return (x["user"][users] * x["item"][items]).sum(-1)
        return self.head(gnn.global_mean_pool(x["user"], data["user"].batch) if self.level == "graph" else x["user"])


def relation_wise() -> nn.Module:
    return gnn.HeteroConv({kind: gnn.SAGEConv((-1, -1), HIDDEN) for kind in METADATA[1]})
