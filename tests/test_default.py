"""The default method: its readings of the model, the search, and suspect edges."""

from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import game_of, planted, same_results
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import edgewise as ew
from edgewise.conformance import ZOO
from edgewise.core.votes import Votes
from edgewise.graph import segments
from edgewise.parts import signals
from edgewise.parts.candidates import Candidates


def through_numpy(model, data):
    return model(data.x, torch.from_numpy(data.edge_index.numpy().copy()), data.edge_attr, data.batch)


def test_reliance_is_an_edges_share_of_the_gradient_at_its_ends():
    model, (graph,) = ZOO["GCN"].build()
    _, game = game_of(model, graph, nodes=[3])
    x = graph.x.clone().requires_grad_()
    norms = torch.autograd.grad(model(x, graph.edge_index)[3].softmax(0).max().logit(), x)[0].norm(dim=1)
    ends = graph.edge_index[:, game.graphs.edge_ids]
    shares = (norms / ends[0].bincount(minlength=len(norms))).nan_to_num(0, 0)
    expected = (shares / shares.max()).sqrt()[ends].mean(0)
    torch.testing.assert_close(signals.reliance(game)[game.graphs.player], expected, atol=1e-4, rtol=1e-3)


@torch.no_grad()
def test_a_nodes_vote_is_the_head_on_its_own_embedding():
    model, graphs = ZOO["GCNConv"].build()
    problem, game = game_of(model, graphs[0])
    x = model.embed(graphs[0].x)
    for layer in model.layers:
        x = layer(x, graphs[0].edge_index).tanh()
    torch.testing.assert_close(Votes(problem)(game), model.head(x))


@pytest.mark.parametrize("case", ["virtual node", "GPSConv", "DenseGCNConv", "TopKPooling", "HeteroConv, graphs"])
def test_there_are_no_votes_where_pooling_apart_would_change_the_layers(case):
    problem, game = game_of(*ZOO[case].build())
    assert Votes(problem)(game) is None


@pytest.mark.parametrize("forward", [None, through_numpy], ids=["masks", "deletion"])
def test_one_graph_without_background_gives_the_motif(forward):
    model, _, graphs = planted()
    for graph in graphs[3::5]:
        (found,) = ew.explain(model, graph, forward=forward)
        assert found.path == ("deletion" if forward else "masks")
        assert roc_auc_score(graph.edge_truth, found.edge_scores) > 0.95
        assert found.sufficient and found.necessary and found.suspects is None
        assert len(found.subgraph) <= graph.edge_truth.sum() + 2


def test_scores_follow_the_weights_and_not_the_seed_or_the_numbering():
    model, _, graphs = planted()
    orders = [torch.randperm(graph.num_nodes, generator=torch.Generator().manual_seed(0)) for graph in graphs]
    renumbered = [
        Data(x=graph.x[order], edge_index=order.argsort()[graph.edge_index], edge_attr=graph.edge_attr)
        for graph, order in zip(graphs, orders)
    ]
    found = ew.explain(model, graphs, search=False)
    assert same_results(found, ew.explain(model, renumbered, search=False, seed=1), atol=2e-3)
    untrained = ew.explain(ew.models.GIN(13, 2, 5), graphs, search=False)
    assert np.corrcoef(*(torch.cat([one.edge_scores for one in each]) for each in (found, untrained)))[0, 1] < 0.6


class Threshold(nn.Module):
    """Class 1 while the weights of the edges that are left add up to more than a threshold."""

    def __init__(self, threshold):
        super().__init__()
        self.threshold = threshold

    def forward(self, x, edge_index, edge_weight, batch):
        total = gnn.global_add_pool(torch.zeros(len(x)).index_add(0, edge_index[1], edge_weight), batch) / 2
        return torch.stack([0 * total + self.threshold, total], 1)


def path_with(weights):
    graph = nx.Graph((i, i + 1, {"edge_weight": float(w)}) for i, w in enumerate(weights))
    data = from_networkx(graph)
    return Data(x=torch.ones(data.num_nodes, 1), edge_index=data.edge_index, edge_weight=data.edge_weight.float())


def grades(weights, threshold, size):
    """The verdict on every subgraph of one size, worked out by hand."""
    whole = sum(weights) > threshold
    for kept in map(sum, combinations(weights, size)):
        yield (kept > threshold) == whole, (sum(weights) - kept > threshold) != whole


weights = st.lists(st.integers(-4, 9).filter(bool), min_size=2, max_size=7)


@given(weights, st.integers(-3, 12), st.integers(1, 4))
def test_the_search_reaches_the_best_verdict_that_any_subgraph_has(weights, threshold, size):
    size, threshold = min(size, len(weights)), threshold + 0.5
    search = ew.Search(candidates=32)
    (found,) = ew.explain(Threshold(threshold), path_with(weights), method="random", search=search, budget=size)
    assert len(found.subgraph) == 2 * size
    assert (found.sufficient, found.necessary) == max(grades(weights, threshold, size))


@given(weights, st.integers(-3, 12))
def test_without_a_budget_the_search_finds_the_smallest(weights, threshold):
    threshold += 0.5
    (found,) = ew.explain(Threshold(threshold), path_with(weights), search=ew.Search(candidates=32, patience=3))
    best, size = max((max(grades(weights, threshold, size)), -size) for size in range(1, len(weights) + 1))
    assert ((found.sufficient, found.necessary), len(found.subgraph)) == (best, -2 * size)


@pytest.mark.parametrize("case", ["GCN", "GAT"])
def test_candidates_in_crops_get_the_outputs_of_real_deletion(case):
    problem, game = game_of(*ZOO[case].build(), nodes=[3, 5, 8])
    problem.probe_masks()
    instance = torch.tensor([0, 0, 0, 2, 2])
    players, owner = segments.members(game.graphs.player_counts, instance)
    taken = torch.rand(len(players), generator=torch.Generator().manual_seed(0)) < 0.5
    tried = Candidates(instance, players[taken], owner[taken])
    keeps = [torch.isin(torch.arange(game.players), tried.players[tried.owner == c]) for c in range(5)]
    expected = [torch.stack([game(keep ^ flip)[i] for keep, i in zip(keeps, instance)]) for flip in (False, True)]
    for replayed in (False, True):
        assert game.replays_faster(instance.unique()) == replayed
        torch.testing.assert_close(tried.outputs(game), expected, atol=1e-5, rtol=1e-4)
        game.rehearse()


def test_among_equals_the_search_prefers_a_connected_subgraph():
    graph = path_with([1] * 9)
    found = ew.explain(Threshold(-1.5), [graph], method="random", search=ew.Search(candidates=32), budget=3)[0]
    assert (found.sufficient, found.necessary) == (True, False)
    assert nx.is_connected(nx.Graph(graph.edge_index[:, found.subgraph].T.tolist()))


@pytest.mark.parametrize("forward", [None, through_numpy], ids=["masks", "deletion"])
@pytest.mark.parametrize("drop_isolated", [False, True])
def test_the_search_rescues_a_random_ranking_whatever_the_chunk(forward, drop_isolated):
    model, _, graphs = planted()
    options = {"method": "random", "budget": 0.4, "forward": forward, "drop_isolated": drop_isolated}
    plain, searched = (ew.explain(model, graphs[:12], search=search, **options) for search in (False, True))
    assert sum(e.sufficient and e.necessary for e in searched) >= sum(e.sufficient and e.necessary for e in plain) + 5
    assert all((a.sufficient, a.necessary) >= (b.sufficient, b.necessary) for a, b in zip(searched, plain))
    assert same_results(searched[:3], ew.explain(model, graphs[:3], search=True, chunk_edges=100, **options))


@cache
def detector():
    model, train, _ = planted()
    return ew.Edgewise(steps=150).fit(model, train)


def test_planted_edges_look_unusual_and_idle_ones_rank_lower():
    model, _, graphs = planted()
    noisy = ew.corrupt(graphs, "flip", ratio=0.1, mode="add", model=model)
    found, blind = (ew.explain(model, noisy, method=method, search=False) for method in (detector(), None))
    added = torch.cat([graph.edge_added for graph in noisy])
    assert roc_auc_score(added, torch.cat([one.unusual_scores for one in found])) > 0.85
    idle = torch.cat([graph.edge_added & (not graph.prediction_changed) for graph in noisy])
    scores, before = (torch.cat([one.edge_scores for one in each])[idle] for each in (found, blind))
    assert scores.mean() < 0.9 * before.mean()
    assert sum(len(one.suspects) > 0 for one in ew.explain(model, graphs, method=detector())) <= 1


@torch.no_grad()
def test_suspects_are_the_planted_edges_that_changed_the_prediction():
    model, train, _ = planted()
    attacked = ew.corrupt(
        [graph for graph in train if graph.y == 0][:30], "grabnel", ratio=0.2, mode="add", model=model
    )
    found = ew.explain(model, [graph for graph in attacked if graph.prediction_changed], method=detector())
    assert sum(len(one.suspects) > 0 for one in found) >= len(found) / 2 >= 3
    assert torch.cat([one.graph.edge_added[one.suspects] for one in found]).float().mean() > 0.7
    for one in found:
        part = one.graph.edge_subgraph(~torch.isin(one.edge_ids, one.suspects))
        assert one.prediction_without_suspects == model(part.x, part.edge_index, part.edge_attr).argmax()
        assert (one.prediction_without_suspects != one.prediction) == bool(len(one.suspects))


@pytest.mark.parametrize(
    "case", ["GCN", "links", "HeteroConv, links", "no node features", "integer features", "regression", "sparse adj_t"]
)
def test_every_level_takes_a_background(case):
    model, graphs = ZOO[case].build()
    for one in ew.explain(model, graphs, method=ew.Edgewise(steps=5), background=graphs, **ZOO[case].options):
        assert one.unusual_scores.shape == one.edge_ids.shape
        assert ((one.unusual_scores >= 0) & (one.unusual_scores <= 1)).all()
        assert torch.isin(one.suspects, one.edge_ids).all()


def test_a_background_without_edges_and_a_bad_search_are_refused():
    model, graphs = ZOO["GCNConv"].build()
    with pytest.raises(ew.InputError, match="background graphs have no edges"):
        ew.explain(model, graphs, background=[graph for graph in graphs if not graph.num_edges])
    with pytest.raises(ew.InputError, match="search must be"):
        ew.explain(model, graphs, search="yes")
