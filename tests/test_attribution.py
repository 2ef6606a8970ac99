"""Gradients, occlusion and Shapley values against their oracles."""

import copy
import math
from itertools import combinations

import pytest
import torch
from captum.attr import IntegratedGradients, LayerGradCam
from hypothesis import given
from hypothesis import strategies as st
from support import planted
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise import models
from edgewise.graph import Noise
from edgewise.parts.shapley_kernel import Coalitions


def random_graph(nodes, edges, seed=0, dtype=torch.float32):
    """Column i and column i + edges are the two directions of edge i."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.combinations(torch.arange(nodes))
    pairs = pairs[torch.randperm(len(pairs), generator=generator)[:edges]].T
    x = torch.randn(nodes, 4, generator=generator, dtype=dtype)
    return Data(x=x, edge_index=torch.cat([pairs, pairs.flip(0)], 1))


class Smooth(nn.Module):
    """Takes edge weights of its own, and has no corners to upset a difference quotient or a sum rule."""

    def __init__(self, layer=gnn.GCNConv, pool=True):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.first, self.second, self.head, self.pool = layer(4, 8), layer(8, 8), nn.Linear(8, 3), pool

    def forward(self, x, edge_index, edge_weight=None, batch=None):
        x = self.second(self.first(x, edge_index, edge_weight).tanh(), edge_index, edge_weight).tanh()
        return self.head(gnn.global_add_pool(x, batch) if self.pool else x)


def log_odds(logits, target):
    return logits[..., target] - logits[..., torch.arange(logits.size(-1)) != target].logsumexp(-1)


@torch.no_grad()
def logits_with(model, graph, edges, row=0):
    keep = torch.zeros(graph.num_edges // 2, dtype=torch.bool)
    keep[list(edges)] = True
    return model(graph.x, graph.edge_index[:, keep.repeat(2)])[row]


def by_edge(found):
    """One score per undirected edge. Those out of reach get 0."""
    scores = torch.zeros(found.graph.num_edges).index_put((found.edge_ids,), found.edge_scores)
    return scores[: len(scores) // 2]


def explain_one(method, level, graph, layer=gnn.GCNConv, **options):
    """A model, and its explanation of the graph or of node 0. Either way, row 0 of the output is explained."""
    model = Smooth(layer, pool=level == "graph").to(graph.x.dtype)
    return model, ew.explain(model, graph, nodes=[0] if level == "node" else None, method=method, **options)[0]


levels = pytest.mark.parametrize("level", ["graph", "node"])


@levels
@pytest.mark.parametrize(("name", "finish"), [("grad", torch.abs), ("gradcam", torch.relu)])
def test_gradients_equal_finite_differences(name, finish, level):
    graph = random_graph(14, 18, dtype=torch.float64)
    model, found = explain_one(name, level, graph)

    def support(weights):
        return log_odds(model(graph.x, graph.edge_index, weights.repeat(2))[0], found.target).item()

    nudges = 1e-6 * torch.eye(18, dtype=torch.float64)
    slopes = torch.tensor([(support(1 + nudge) - support(1 - nudge)) / 2e-6 for nudge in nudges])
    assert slopes.min() < -1e-3 < 1e-3 < slopes.max()
    assert torch.allclose(by_edge(found), finish(slopes), atol=1e-4)


def test_layer_gradcam_equals_captums():
    graph = random_graph(9, 12)
    model, found = explain_one(ew.GradCAM(layer=True), "graph", graph, target=1)
    channels_first = nn.Identity()  # Captum wants (batch, channels, places)

    def support(x):
        hidden = model.second(model.first(x[0], graph.edge_index).tanh(), graph.edge_index)
        return log_odds(model.head(channels_first(hidden.T[None]).tanh().sum(2)), 1)

    heat = LayerGradCam(support, channels_first).attribute(graph.x[None], relu_attributions=True).flatten()
    assert heat.max() > 0
    assert torch.allclose(found.edge_scores, heat[graph.edge_index].mean(0), atol=1e-6)


def test_layer_gradcam_refuses_nodes():
    with pytest.raises(ew.UnsupportedError, match="whole graphs"):
        explain_one(ew.GradCAM(layer=True), "node", random_graph(9, 12))


@pytest.mark.parametrize("chunk_edges", [None, 150])
def test_integrated_gradients_equal_captums_on_pygs_masks(chunk_edges):
    model, graph = models.GIN(4, 3, hidden=8).eval(), random_graph(9, 12)
    found = ew.explain(model, graph, method=ew.IntegratedGradients(steps=20), chunk_edges=chunk_edges)[0]
    peer = copy.deepcopy(model)

    def support(mask):
        set_masks(peer, mask[0], graph.edge_index, apply_sigmoid=False)
        logits = peer(graph.x, graph.edge_index)
        clear_masks(peer)
        return log_odds(logits, found.target)

    options = {"n_steps": 20, "method": "riemann_middle", "internal_batch_size": 1}
    theirs = IntegratedGradients(support).attribute(torch.ones(1, 24), **options).view(2, 12).sum(0)
    assert theirs.abs().max() > 1e-3
    assert torch.allclose(by_edge(found), theirs.float(), atol=1e-6)


@given(st.integers(0, 99), st.sampled_from(["graph", "node"]), st.sampled_from([gnn.GCNConv, gnn.GraphConv]))
def test_integrated_gradients_obey_the_sum_rule(seed, level, layer):
    graph = random_graph(8, 10, seed)
    model, found = explain_one(ew.IntegratedGradients(steps=100), level, graph, layer)
    whole, none = (log_odds(logits_with(model, graph, edges), found.target) for edges in (range(10), []))
    assert float(by_edge(found).sum()) == pytest.approx(float(whole - none), abs=2e-3)


def test_squared_integrated_gradients_average_squared_slopes():
    graph = random_graph(8, 10)
    model, found = explain_one(ew.IntegratedGradients(steps=2, squared=True), "graph", graph)

    def support(weights):
        return log_odds(model(graph.x, graph.edge_index, weights.repeat(2))[0], found.target)

    slopes = torch.stack([torch.autograd.functional.jacobian(support, torch.full((10,), w)) for w in (0.25, 0.75)])
    assert torch.allclose(by_edge(found), slopes.square().mean(0), atol=1e-6)


@pytest.mark.parametrize(("level", "sparsity"), [("graph", 0.7), ("graph", 0.0), ("node", 0.3)])
@pytest.mark.parametrize("seed", range(3))
def test_eigsearch_equals_deletion_by_hand(level, sparsity, seed):
    graph, edges = random_graph(10, 16, seed), set(range(16))
    model, found = explain_one(ew.EiGSearch(sparsity=sparsity), level, graph, gnn.GraphConv, chunk_edges=100)

    def chance(kept):
        return logits_with(model, graph, kept).softmax(0)[found.target]

    costs = torch.stack([chance(edges).logit() - chance(edges - {edge}).logit() for edge in range(16)])
    assert torch.allclose(by_edge(found), costs, atol=1e-4)
    order = [edge for edge in costs.argsort(descending=True).tolist() if edge in found.edge_ids]
    prefixes = [set(order[:size]) for size in range(2, max(round((1 - sparsity) * len(order)), 2) + 1)]
    best = max(chance(prefix) - chance(edges - prefix) for prefix in prefixes)
    assert {*(found.subgraph % 16).tolist()} in prefixes
    assert found.value_kept - found.value_removed == pytest.approx(float(best), abs=1e-5)


def test_eigsearch_refuses_a_large_graph_by_name():
    with pytest.raises(ew.UnsupportedError, match=r"graph 1, with 16 edges.*max_edges"):
        ew.explain(Smooth(), [random_graph(5, 6), random_graph(10, 16)], method=ew.EiGSearch(max_edges=15))


def shapley_by_definition(model, graph, target):
    count = graph.num_edges // 2
    subsets = [frozenset(kept) for size in range(count + 1) for kept in combinations(range(count), size)]
    worth = {kept: float(log_odds(logits_with(model, graph, kept), target)) for kept in subsets}

    def value(edge):
        others = (kept for kept in subsets if edge not in kept)
        return sum((worth[kept | {edge}] - worth[kept]) / math.comb(count - 1, len(kept)) for kept in others) / count

    return torch.tensor([value(edge) for edge in range(count)])


@levels
@pytest.mark.parametrize("edges", [1, 2, 5, 6])
def test_shapley_values_are_exact_when_every_coalition_fits(level, edges):
    graph = random_graph(2 + edges // 2, edges)
    model, found = explain_one(ew.Shapley(samples=max(2**edges - 2, 2)), level, graph, chunk_edges=50)
    assert torch.allclose(by_edge(found), shapley_by_definition(model, graph, found.target), atol=1e-5)


def test_sampled_shapley_values_approach_the_exact_ones():
    model, graph = Smooth(gnn.GraphConv), random_graph(7, 10)
    exact = shapley_by_definition(model, graph, 0)

    def estimate(samples, seed):
        return by_edge(ew.explain(model, graph, method=ew.Shapley(samples=samples), target=0, seed=seed)[0])

    def error(values):
        return (values - exact).norm() / exact.norm()

    # With 36 samples for 10 edges there is no least-squares fit. That estimate is noisy, but has no bias.
    rough, fine = torch.stack([estimate(36, seed) for seed in range(40)]), estimate(500, 0)
    assert error(fine) < 0.1
    assert error(rough.mean(0)) < error(rough[0]) / 3
    assert torch.allclose(torch.cat([rough, fine[None]]).sum(1), exact.sum(), atol=1e-4)


@given(st.integers(2, 40), st.integers(1, 300), st.integers(0, 9))
def test_coalitions_stay_in_budget_and_carry_the_kernels_whole_weight(players, pairs, seed):
    coalitions = Coalitions(players, pairs, Noise(torch.tensor([seed])))
    sizes = coalitions[torch.arange(len(coalitions))].sum(1)
    assert len(coalitions) <= pairs
    assert 1 <= sizes.min() <= sizes.max() <= players // 2
    assert coalitions.exact == (pairs >= 2 ** (players - 1) - 1)
    assert float(coalitions.weights.sum()) == pytest.approx(sum(1 / (s * (players - s)) for s in range(1, players)))


@pytest.mark.parametrize("method", [ew.GradCAM(layer=True), ew.IntegratedGradients(squared=True)], ids=lambda m: m.name)
def test_the_variants_find_a_planted_motif(method):
    model, _, graphs = planted()
    table = ew.evaluate(model, graphs, ew.explain(model, graphs, method=method))
    assert table.AUC.iloc[0] > 0.9 > 0.6 > table.AUC["random"]


def marked_tree(leaf):
    """Root 0 has 4 children with 2 leaves each. One leaf carries a mark."""
    parents = torch.tensor([0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4])
    edge_index = to_undirected(torch.stack([parents, torch.arange(1, 13)]))
    path = torch.isin(edge_index, torch.tensor([0, parents[leaf - 1], leaf])).all(0)
    return Data(x=torch.eye(13)[:, [leaf]], edge_index=edge_index, edge_truth=path)


class SeesMarks(nn.Module):
    """Class 1 means that a marked node is two steps away."""

    def forward(self, x, edge_index):
        hop = gnn.SimpleConv()
        marks = hop(hop(x, edge_index), edge_index)
        return torch.cat([torch.ones_like(marks), 3 * marks], 1)


@pytest.mark.parametrize("method", ["grad", "gradcam", "ig", "eigsearch", "shapley", "pgm"])
def test_the_path_from_a_node_to_its_cause_is_found(method):
    for graph in map(marked_tree, (5, 8, 12)):
        found = ew.explain(SeesMarks(), graph, nodes=[0], method=method, budget=2)[0]
        assert found.subgraph.tolist() == graph.edge_truth.nonzero().flatten().tolist()
        assert found.sufficient and found.necessary


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        (ew.IntegratedGradients, {"steps": 0}),
        (ew.Shapley, {"samples": 1}),
        (ew.EiGSearch, {"sparsity": 1.5}),
        (ew.EiGSearch, {"max_edges": 0}),
        (ew.PGMExplainer, {"samples": 2.5}),
        (ew.PGMExplainer, {"perturb": "zeros"}),
        (ew.PGMExplainer, {"cut_rate": 0}),
        (ew.Attention, {"heads": 5}),
    ],
)
def test_a_bad_setting_is_named(method, setting):
    with pytest.raises(ew.InputError, match=next(iter(setting))):
        method(**setting)
