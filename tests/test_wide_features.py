"""A bag of words is projected once and not copied, wherever that gives the same result."""

import pytest
import torch
import torch.nn.functional as F
from support import game_of, same_results
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise.graph import table

WIDTH, NODES = 300, [0, 7, 11]


class Net(nn.Module):
    def __init__(self, layer, before=lambda x: x):
        super().__init__()
        self.before, self.first, self.second = before, layer(WIDTH, 8), gnn.GCNConv(8, 3)

    def forward(self, x, edge_index):
        return self.second(self.first(self.before(x), edge_index).relu(), edge_index)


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
    model, graph = make(), Data(x=torch.rand(40, WIDTH), edge_index=to_undirected(torch.randint(40, (2, 50))))
    features = graph.x.clone()
    assert game_of(model, graph, nodes=NODES)[0].predictor.projects == projects
    found = ew.explain(model, graph, nodes=NODES, search=False, features=True)
    monkeypatch.setattr(table, "_WIDE", WIDTH + 1)
    expected = ew.explain(model, graph, nodes=NODES, search=False, features=True)
    assert same_results(found, expected, atol=1e-3)
    torch.testing.assert_close(*([one.feature_scores for one in both] for both in (found, expected)), atol=1e-4, rtol=0)
    assert graph.x.equal(features)
