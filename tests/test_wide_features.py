"""A bag of words is projected once and not copied, wherever that gives the same result."""

import gc

import pytest
import torch
import torch.nn.functional as F
from support import game_of, same_results
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise.graph import deferred, table

WIDTH, NODES = 300, [0, 7, 11]


class Net(nn.Module):
    def __init__(self, layer, before=lambda x: x):
        super().__init__()
        self.before, self.first, self.second = before, layer(WIDTH, 8), gnn.GCNConv(8, 3)

    def forward(self, x, edge_index):
        return self.second(self.first(self.before(x), edge_index).relu(), edge_index)


class Typed(nn.Module):
    def __init__(self, metadata):
        super().__init__()
        self.inputs = nn.ModuleDict({kind: nn.Linear(WIDTH, 8) for kind in metadata[0]})
        self.layers = gnn.to_hetero(gnn.GraphSAGE(8, 8, 2, 3), metadata)

    def forward(self, x_dict, edge_index_dict):
        return self.layers({kind: self.inputs[kind](x) for kind, x in x_dict.items()}, edge_index_dict)


def wide_graph():
    return Data(x=torch.rand(40, WIDTH), edge_index=to_undirected(torch.randint(40, (2, 50))))


def links():
    return gnn.GAE(Net(gnn.GCNConv)), wide_graph(), {"links": [(0, 7), (3, 11)]}


def two_types():
    graph, edges = HeteroData(), torch.randint(30, (2, 60))
    graph["a"].x, graph["b"].x = torch.rand(40, WIDTH), torch.rand(30, WIDTH)
    graph["a", "to", "b"].edge_index, graph["b", "rev_to", "a"].edge_index = edges, edges.flip(0)
    return Typed(graph.metadata()), graph, {"nodes": ("a", [35, *NODES])}  # the first has no edge


CASES = {
    "GCN": (lambda: Net(gnn.GCNConv, lambda x: F.dropout(x.float(), 0.5, training=False)), True),
    "GAT": (lambda: Net(gnn.GATConv), True),
    "an input layer": (lambda: Net(gnn.SAGEConv, nn.Linear(WIDTH, WIDTH)), True),
    "SAGE": (lambda: Net(gnn.SAGEConv), False),
    "in place": (lambda: Net(gnn.GCNConv, lambda x: x.mul_(2)), False),
    "NumPy": (lambda: Net(gnn.GCNConv, lambda x: torch.from_numpy(x.numpy())), False),
    "TorchScript": (lambda: Net(gnn.GCNConv, torch.jit.script(nn.Linear(WIDTH, WIDTH))), False),
    "double": (lambda: Net(gnn.GCNConv).double(), False),
}


@pytest.mark.parametrize("case", CASES)
def test_wide_features_give_the_results_of_plain_copies(case, monkeypatch):
    torch.manual_seed(0)
    make, projects = CASES[case]
    model, graph = make(), wide_graph()
    features = graph.x.clone()
    assert game_of(model, graph, nodes=NODES)[0].predictor.projects == projects
    found = ew.explain(model, graph, nodes=NODES, search=False, features=True)
    monkeypatch.setattr(table, "_WIDE", WIDTH + 1)
    expected = ew.explain(model, graph, nodes=NODES, search=False, features=True)
    assert same_results(found, expected, atol=1e-3)
    torch.testing.assert_close(*([one.feature_scores for one in both] for both in (found, expected)), atol=1e-4, rtol=0)
    assert graph.x.equal(features)


@pytest.mark.parametrize("make", [links, two_types])
def test_links_and_typed_nodes_are_projected_too(make, monkeypatch):
    torch.manual_seed(0)
    model, graph, asked = make()
    assert game_of(model, graph, **asked)[0].predictor.projects
    found = ew.explain(model, graph, search=False, **asked)
    monkeypatch.setattr(table, "_WIDE", WIDTH + 1)
    assert same_results(found, ew.explain(model, graph, search=False, **asked), atol=1e-3)


def test_the_probe_keeps_no_copy_of_the_features():
    problem, _ = game_of(Net(gnn.GCNConv), wide_graph(), nodes=NODES)
    assert not problem.instances.adjacency.graph.nodes.copied_wide


def test_a_layer_of_the_callers_own_keeps_no_projection_alive():
    layer = nn.Linear(WIDTH, 8)
    ew.explain(gnn.GCNConv(8, 3), wide_graph(), nodes=NODES, forward=lambda m, data: m(layer(data.x), data.edge_index))
    gc.collect()
    assert layer.weight not in deferred._projections
