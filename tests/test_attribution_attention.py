"""A model's own attention against what PyG's layers report, and the surrogate for models without any."""

import pytest
import torch
from support import planted, same_results
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data
from torch_geometric.utils import k_hop_subgraph, to_undirected

import edgewise as ew


def sparse_graph(nodes=30, directed=False):
    generator = torch.Generator().manual_seed(nodes)
    pairs = torch.combinations(torch.arange(nodes))
    pairs = pairs[torch.randperm(len(pairs), generator=generator)[: 3 * nodes // 2]].T
    return Data(x=torch.randn(nodes, 4, generator=generator), edge_index=pairs if directed else to_undirected(pairs))


class Attends(nn.Module):
    def __init__(self, layer, pool):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.layers, self.pool = nn.ModuleList([layer(4, 3, heads=2), layer(6, 1, heads=3)]), pool

    def forward(self, x, edge_index, batch):
        for layer in self.layers:
            x = layer(x, edge_index).tanh()
        return gnn.global_mean_pool(x, batch) if self.pool else x

    @torch.no_grad()
    def reported(self, graph):
        """Per layer, a matrix of the mean attention that each source gets from each target."""
        x, matrices = graph.x, torch.zeros(2, graph.num_nodes, graph.num_nodes)
        for layer, matrix in zip(self.layers, matrices):
            x, (edges, weights) = layer(x, graph.edge_index, return_attention_weights=True)
            x, matrix[edges[0], edges[1]] = x.tanh(), weights.mean(1)
        return matrices


layers = pytest.mark.parametrize("layer", [gnn.GATConv, gnn.GATv2Conv, gnn.TransformerConv])


@layers
def test_own_attention_equals_what_the_layers_report(layer):
    model, graphs = Attends(layer, pool=True), [sparse_graph(9), sparse_graph(12, directed=True)]
    for graph, found in zip(graphs, ew.explain(model, graphs, method="attention")):
        mean = model.reported(graph).mean(0)
        mean = (mean + mean.T) / 2 if graph.is_undirected() else mean
        assert (found.method, found.path) == ("attention", "attention")
        assert torch.allclose(found.edge_scores, mean[*graph.edge_index], atol=1e-6)


@layers
def test_for_a_node_only_attention_that_reaches_it_counts(layer):
    model, graph = Attends(layer, pool=False), sparse_graph()
    nodes = graph.edge_index[0].bincount().argsort(descending=True)[:3].tolist()
    for node, found in zip(nodes, ew.explain(model, graph, nodes=nodes, method="attention")):
        counted = torch.zeros(2, 30, 30)
        counted[0, :, k_hop_subgraph(node, 1, graph.edge_index)[0]] = counted[1, :, node] = 1
        total, count = (model.reported(graph) * counted).sum(0), counted.sum(0)
        expected = (total + total.T) / (count + count.T).clamp(min=1)
        assert torch.allclose(found.edge_scores, expected[*graph.edge_index[:, found.edge_ids]], atol=1e-6)


def test_the_surrogate_is_marked_and_finds_a_planted_motif():
    model, train, graphs = planted()
    found = ew.explain(model, graphs, method="attention", background=train)
    table = ew.evaluate(model, graphs, found)
    assert (found[0].method, found[0].path) == ("attention-surrogate", "surrogate")
    assert table.AUC.iloc[0] > 0.8 > 0.6 > table.AUC["random"]


@pytest.mark.parametrize("level", ["graph", "node"])
def test_a_saved_surrogate_gives_the_same_scores(level, tmp_path):
    if level == "graph":
        model, graphs, options = planted()[0], planted()[2], {}
    else:
        model, graphs, options = Attends(gnn.GATConv, pool=False), sparse_graph(), {"nodes": range(8)}
    method = ew.Attention(steps=4, layers=2, heads=2).fit(model, graphs, **options)
    method.save(tmp_path / "attention.safetensors")
    loaded = ew.load_method(tmp_path / "attention.safetensors")
    found = ew.explain(model, graphs, method=loaded, **options)
    assert loaded == method
    assert found[0].method == "attention-surrogate"
    assert same_results(found, ew.explain(model, graphs, method=method, **options))
    assert not same_results(found, ew.explain(model, graphs, method=ew.Attention(steps=1), **options))
