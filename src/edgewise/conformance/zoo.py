"""The cases: a model, graphs for it, and how its author would call it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric import utils

from edgewise.conformance import networks as net
from edgewise.conformance import samples
from edgewise.conformance.networks import CLASSES, Plain, Stack, Typed
from edgewise.conformance.networks import HIDDEN as H
from edgewise.conformance.samples import EDGE_WIDTH, METADATA, RATES, RELATIONS, WIDTH

Forward = Callable[[Any, Any], Tensor]


@dataclass(frozen=True)
class Case:
    model: Callable[[], nn.Module]
    graphs: Callable[[], list[Any]] = samples.small_graphs
    call: Forward = lambda model, data: model(data)
    """The oracle's way to get logits (or values) for a batch of one graph. edgewise never sees it."""
    options: dict[str, Any] = field(default_factory=dict)
    """What is passed to `explain`."""

    def build(self, seed: int = 0) -> tuple[nn.Module, list[Any]]:
        """The untrained model in eval mode, and its graphs."""
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            graphs, model = self.graphs(), self.model().eval()
            if any(map(nn.parameter.is_lazy, model.parameters())):
                self.call(model, batch_of_one(graphs[0], (0, 0)))
        return model, graphs


def batch_of_one(graph: Any, link: Any = None) -> Any:
    data = graph.clone()
    for store in data.node_stores:
        store.batch = torch.zeros(store.num_nodes, dtype=torch.long)
    if link is not None:
        store = data[RATES] if hasattr(data, "edge_types") else data
        store.edge_label_index = torch.tensor(link).view(2, 1)
    return data


def _by(*names: str, read: Callable[[Any], Tensor] = lambda output: output) -> Forward:
    return lambda model, data: read(model(*(getattr(data, name) for name in names)))


_USUAL = _by("x", "edge_index")


def _changed(make: Callable[[], list[Any]], **changes: Callable[[Any], Any]) -> Callable[[], list[Any]]:
    """Graphs with attributes replaced. None removes one."""

    def graphs() -> list[Any]:
        found = make()
        for graph in found:
            for key, value in {key: change(graph) for key, change in changes.items()}.items():
                setattr(graph, key, value)
        return found

    return graphs


def _plain(
    model: Callable[[], nn.Module],
    read: Any = lambda out: out,
    graphs: Any = samples.small_graphs,
    **options: Any,
) -> Case:
    return Case(model, graphs, _by("x", "edge_index", "batch", "edge_weight", read=read), options)


def _nodes(model: Callable[[], nn.Module], call: Forward = _USUAL, graphs: Any = samples.network) -> Case:
    return Case(model, graphs, call, {"nodes": [3, 17, 64]})


def _typed(model: Callable[[], nn.Module], call: Forward = lambda model, data: model(data)) -> Case:
    return Case(model, lambda: [samples.typed_graph()], call, {"nodes": ("user", [1, 8, 20])})


def _as_matrix(layout: torch.layout) -> Callable[[], list[Any]]:
    def matrix(graph: Any) -> Tensor:
        dense = utils.to_dense_adj(graph.edge_index, max_num_nodes=graph.num_nodes)[0].T
        return dense if layout == torch.strided else dense.to_sparse(layout=layout)

    gone = dict.fromkeys(("edge_index", "edge_attr", "edge_type"), lambda graph: None)
    return _changed(samples.network, adj_t=matrix, **gone)


def _mlp(inputs: int = H) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, H), nn.BatchNorm1d(H), nn.ReLU(), nn.Linear(H, H))


_PNA = {
    "aggregators": ["mean", "min", "max", "std"],
    "scalers": ["identity", "amplification", "attenuation"],
    "deg": torch.tensor([1, 3, 5, 3, 1]),
}
_LAYERS: dict[str, tuple[Any, ...]] = {
    "GCNConv": (lambda: gnn.GCNConv(H, H),),
    "GCNConv, improved and cached": (lambda: gnn.GCNConv(H, H, improved=True, cached=True),),
    "GCNConv, no self-loops": (lambda: gnn.GCNConv(H, H, add_self_loops=False),),
    "SGConv": (lambda: gnn.SGConv(H, H, K=2),),
    "SSGConv": (lambda: gnn.SSGConv(H, H, 0.2, K=2),),
    "TAGConv": (lambda: gnn.TAGConv(H, H, K=2),),
    "APPNP": (lambda: gnn.APPNP(3, 0.2),),
    "LGConv": (gnn.LGConv,),
    "ChebConv": (lambda: gnn.ChebConv(H, H, 3),),
    "ChebConv, random walk": (lambda: gnn.ChebConv(H, H, 2, "rw"),),
    "ARMAConv": (lambda: gnn.ARMAConv(H, H, 2, 2),),
    "MixHopConv": (lambda: gnn.MixHopConv(H, H // 2, [1, 2]),),
    "ClusterGCNConv": (lambda: gnn.ClusterGCNConv(H, H, 0.5),),
    "EGConv": (lambda: gnn.EGConv(H, H, ["symnorm", "max"], num_heads=2),),
    "SAGEConv, mean": (lambda: gnn.SAGEConv(H, H),),
    "SAGEConv, max": (lambda: gnn.SAGEConv(H, H, "max"),),
    "SAGEConv, min and variance": (lambda: gnn.SAGEConv(H, H, ["min", "var"]),),
    "SAGEConv, product": (lambda: gnn.SAGEConv(H, H, "mul"),),
    "GraphConv": (lambda: gnn.GraphConv(H, H),),
    "GINConv": (lambda: gnn.GINConv(_mlp()),),
    "GINEConv": (lambda: gnn.GINEConv(_mlp(), edge_dim=EDGE_WIDTH), "edge_attr"),
    "LEConv": (lambda: gnn.LEConv(H, H),),
    "EdgeConv": (lambda: gnn.EdgeConv(_mlp(2 * H)),),
    "NNConv": (lambda: gnn.NNConv(H, H, nn.Linear(EDGE_WIDTH, H * H), "mean"), "edge_attr"),
    "CGConv": (lambda: gnn.CGConv(H, EDGE_WIDTH), "edge_attr"),
    "GMMConv": (lambda: gnn.GMMConv(H, H, EDGE_WIDTH, 2), "edge_attr"),
    "GatedGraphConv": (lambda: gnn.GatedGraphConv(H, 2),),
    "ResGatedGraphConv": (lambda: gnn.ResGatedGraphConv(H, H),),
    "FiLMConv": (lambda: gnn.FiLMConv(H, H, RELATIONS), "edge_type"),
    "MFConv": (lambda: gnn.MFConv(H, H),),
    "GATConv": (lambda: gnn.GATConv(H, H // 2, 2, edge_dim=EDGE_WIDTH), "edge_attr"),
    "GATConv, no self-loops": (lambda: gnn.GATConv(H, H, add_self_loops=False),),
    "GATv2Conv": (lambda: gnn.GATv2Conv(H, H // 2, 2),),
    "TransformerConv": (lambda: gnn.TransformerConv(H, H // 2, 2, edge_dim=EDGE_WIDTH), "edge_attr"),
    "AGNNConv": (gnn.AGNNConv,),
    "GENConv, softmax": (lambda: gnn.GENConv(H, H, edge_dim=EDGE_WIDTH), "edge_attr"),
    "GENConv, power mean": (lambda: gnn.GENConv(H, H, "powermean", p=2.0),),
    "PNAConv": (lambda: gnn.PNAConv(H, H, edge_dim=EDGE_WIDTH, towers=2, **_PNA), "edge_attr"),
    "RGCNConv": (lambda: gnn.RGCNConv(H, H, RELATIONS), "edge_type"),
    "FastRGCNConv": (lambda: gnn.FastRGCNConv(H, H, RELATIONS), "edge_type"),
    "RGATConv": (lambda: gnn.RGATConv(H, H, RELATIONS), "edge_type"),
    "GPSConv": (lambda: gnn.GPSConv(H, gnn.GINConv(_mlp()), 2), "batch"),
    "own MessagePassing with degrees": (net.TutorialGCN,),
    "own layer in plain PyTorch": (net.Handwritten,),
    "own layer through NumPy": (net.Opaque,),
    "DenseGCNConv": (net.Dense, "batch"),
    "virtual node": (net.VirtualNode, "batch"),
}

ZOO: dict[str, Case] = {name: Case(lambda parts=parts: Stack(*parts)) for name, parts in _LAYERS.items()}  # type: ignore[misc]
ZOO |= {
    # Pooling and rewiring
    "TopKPooling": Case(lambda: net.Pooled(gnn.TopKPooling(H)), call=_by("x", "edge_index", "batch")),
    "SAGPooling": Case(lambda: net.Pooled(gnn.SAGPooling(H)), call=_by("x", "edge_index", "batch")),
    "EdgePooling": Case(lambda: net.Pooled(gnn.EdgePooling(H)), samples.simple_graphs, _by("x", "edge_index", "batch")),
    "sorted edges": _plain(lambda: Plain(rewire=lambda edges: utils.sort_edge_index(edges, sort_by_row=False))),
    "reversed edges added": _plain(lambda: Plain(rewire=lambda edges: torch.cat([edges, edges.flip(0)], 1))),
    # PyG's ready-made models
    "GCN": _nodes(lambda: gnn.GCN(WIDTH, H, 2, CLASSES)),
    "GraphSAGE": _nodes(lambda: gnn.GraphSAGE(WIDTH, H, 2, CLASSES)),
    "GIN": _nodes(lambda: gnn.GIN(WIDTH, H, 2, CLASSES, jk="cat")),
    "GAT": _nodes(lambda: gnn.GAT(WIDTH, H, 2, CLASSES, heads=2)),
    "PNA": _nodes(lambda: gnn.PNA(WIDTH, H, 2, CLASSES, **_PNA)),
    "EdgeCNN": _nodes(lambda: gnn.EdgeCNN(WIDTH, H, 2, CLASSES)),
    "AttentiveFP": Case(
        lambda: gnn.AttentiveFP(WIDTH, H, CLASSES, EDGE_WIDTH, 2, 2),
        call=_by("x", "edge_index", "edge_attr", "batch"),
    ),
    "Sequential": _nodes(
        lambda: gnn.Sequential("x, edge_index", [(gnn.GCNConv(WIDTH, H), "x, edge_index -> x"), nn.Linear(H, CLASSES)])
    ),
    # Reach
    "nodes, directed ChebConv": _nodes(
        lambda: Stack(lambda: gnn.ChebConv(H, H, 2), pool=False),
        Case.call,
        lambda: [samples.graph(120, 260, True)],
    ),
    "nodes, graph-wide LayerNorm": _nodes(lambda: gnn.GraphSAGE(WIDTH, H, 2, CLASSES, norm="layer_norm")),
    "nodes, embedding per node": _nodes(lambda: net.NodeTable(120), _by("edge_index")),
    # Inputs
    "edge weights": _plain(Plain, graphs=_changed(samples.small_graphs, edge_weight=lambda g: g.edge_attr[:, 0] + 0.2)),
    "no node features": _plain(Plain, graphs=_changed(samples.small_graphs, x=lambda g: None)),
    "integer features": _plain(
        lambda: Plain(embed=nn.Embedding(5, H)),
        graphs=_changed(samples.small_graphs, x=lambda g: (g.x * 9).long() % 5),
    ),
    "positions": Case(
        lambda: gnn.PointNetConv(nn.Linear(WIDTH + 3, CLASSES)),
        samples.network,
        _by("x", "pos", "edge_index"),
        {"nodes": [3, 17]},
    ),
    "float64": _plain(lambda: Plain().double(), graphs=_changed(samples.small_graphs, x=lambda g: g.x.double())),
    "sparse adj_t": _nodes(lambda: net.Matrix(gnn.GraphConv), _by("x", "adj_t"), _as_matrix(torch.sparse_csr)),
    "dense adj_t": _nodes(lambda: net.Matrix(gnn.DenseSAGEConv), _by("x", "adj_t"), _as_matrix(torch.strided)),
    "torch.compile": _plain(lambda: torch.compile(Plain(), backend="eager")),  # type: ignore[arg-type,return-value]
    "TorchScript": Case(lambda: torch.jit.script(net.Scriptable()), call=_by("x", "edge_index", "batch")),
    # Outputs
    "tuple output": _plain(lambda: Plain(finish=lambda out, pooled: (out, pooled)), lambda out: out[0]),
    "dict output": _plain(lambda: Plain(finish=lambda out, z: {"z": z, "logits": out}), lambda out: out["logits"]),
    "probabilities": _plain(lambda: Plain(finish=lambda out, _: out.softmax(1)), torch.log),
    "log-probabilities": _plain(lambda: Plain(finish=lambda out, _: out.log_softmax(1))),
    "binary, one logit": _plain(lambda: Plain(1, lambda out, _: out.squeeze()), task="binary"),
    "binary, one probability": _plain(lambda: Plain(1, lambda out, _: (out / 4).sigmoid()), torch.logit),
    "multi-label": _plain(lambda: Plain(4), task="multilabel", target=2),
    "regression": _plain(lambda: Plain(1), task="regression"),
    # Links and heterogeneous graphs
    "links": Case(
        net.Links, samples.network, _by("x", "edge_index", "edge_label_index"), {"links": [(3, 17), (5, 64)]}
    ),
    "links, GAE": Case(
        lambda: gnn.GAE(gnn.GCN(WIDTH, H, 2)),
        samples.network,
        lambda model, data: model.decode(model.encode(data.x, data.edge_index), data.edge_label_index, sigmoid=False),
        {"links": [(3, 17), (5, 64)]},
    ),
    "to_hetero": _typed(
        lambda: gnn.to_hetero(gnn.GraphSAGE((-1, -1), H, 2, CLASSES), METADATA),
        _by("x_dict", "edge_index_dict", read=lambda out: out["user"]),
    ),
    "HeteroConv": _typed(lambda: Typed(net.relation_wise)),
    "HGTConv": _typed(lambda: Typed(lambda: gnn.HGTConv(-1, H, METADATA, 2))),
    "HANConv": _typed(lambda: Typed(lambda: gnn.HANConv(-1, H, METADATA, 2))),
    "HeteroConv, links": Case(
        lambda: Typed(net.relation_wise, "link"),
        lambda: [samples.typed_graph()],
        options={"links": (RATES, [(1, 2), (8, 5)])},
    ),
    "HeteroConv, graphs": Case(
        lambda: Typed(net.relation_wise, "graph"),
        lambda: [samples.typed_graph(6, 4), samples.typed_graph(5, 5)],
    ),
}
