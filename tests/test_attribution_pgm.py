"""PGM-Explainer: its test against SciPy's, and its perturbations against ones made by hand."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from support import planted, same_results
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj, to_undirected

import edgewise as ew
from edgewise.core import Problem, Question
from edgewise.methods.pgm import surprise
from edgewise.parts.perturbation import Perturbed, cut_nodes


def of_table(neither, second, first, both):
    counts = torch.tensor([[both], [first + both], [second + both]])
    return float(surprise(*counts, neither + second + first + both))


@given(st.lists(st.integers(1, 300), min_size=4, max_size=4))
def test_p_values_equal_scipys(cells):
    p = chi2_contingency([cells[:2], cells[2:]], correction=False).pvalue
    assert of_table(*cells) == pytest.approx(-math.log(p), rel=1e-4, abs=1e-5)


def test_a_constant_variable_gives_no_evidence_and_strong_evidence_keeps_its_order():
    assert of_table(30, 70, 0, 0) == of_table(0, 30, 0, 70) == pytest.approx(0, abs=1e-6)
    assert chi2_contingency([[5000, 9], [9, 5000]]).pvalue == 0
    assert math.inf > of_table(5000, 0, 0, 5000) > of_table(5000, 9, 9, 5000)


@pytest.mark.parametrize("rehearsed", [False, True])
@pytest.mark.parametrize("how", ["auto", "zero", "mean", "max", "edges"])
def test_perturbations_equal_those_made_by_hand(how, rehearsed):
    model, _, graphs = planted()
    game = next(Problem(model, graphs[:3], Question()).games())[1]
    noise = game.graphs.node_noise(0)
    flags = noise.uniform() < 0.4
    perturbed = Perturbed(game, how, cut_nodes(game.graphs, how))
    if rehearsed:
        perturbed.rehearse()
    for graph, chosen, output in zip(graphs, flags.split(game.graphs.node_counts.tolist()), perturbed(flags, noise)):
        if how == "edges":
            graph = graph.edge_subgraph(~chosen[graph.edge_index].any(0))
        new = {"mean": graph.x.mean(0), "max": graph.x.amax(0), "edges": graph.x}.get(how, 0.0)
        expected = model(torch.where(chosen[:, None], new, graph.x), graph.edge_index, graph.edge_attr)
        assert torch.allclose(output, expected[0], atol=1e-4)


@pytest.mark.parametrize("how", ["swap", "random", "uniform"])
def test_noisy_perturbations_reach_only_the_chosen_nodes(how):
    x, seen = torch.linspace(2, 4, 200).view(10, 20), []

    def forward(model, data):
        seen.append(data.x)
        return data.x.sum().expand(1, 2)

    game = next(Problem(nn.Identity(), Data(x=x, edge_index=tadpole()), Question(forward=forward)).games())[1]
    flags = torch.arange(10) < 5
    Perturbed(game, how, cut_nodes(game.graphs, how))(flags, game.graphs.node_noise(0))
    assert seen[-1][~flags].equal(x[~flags])
    if how == "swap":
        assert (seen[-1][:, None] == x).all(2).any(1).all() and not seen[-1].equal(x)
    elif how == "random":
        assert seen[-1][flags].unique().tolist() == [0, 1]
    else:
        assert 0.04 < ((seen[-1] - x) / x.amax(0)).abs().max() <= 0.05


@pytest.mark.parametrize("how", ["auto", "uniform"])
def test_scores_follow_the_seed_and_not_the_chunk_size(how):
    model, _, graphs = planted()
    method = ew.PGMExplainer(samples=64, perturb=how)
    found = ew.explain(model, graphs[:3], method=method)
    assert same_results(found, ew.explain(model, graphs[:3], method=method, chunk_edges=100), atol=1e-4)
    assert not same_results(found, ew.explain(model, graphs[:3], method=method, seed=1), atol=1e-4)


def tadpole():
    """A triangle on nodes 0 to 2, with a tail through nodes 3 to 9."""
    return to_undirected(torch.tensor([[0, *range(9)], [2, *range(1, 10)]]))


class CountsTriangles(nn.Module):
    def forward(self, x, edge_index, batch):
        adjacency = to_dense_adj(edge_index, batch, max_num_nodes=10)
        count = adjacency.matrix_power(3).diagonal(dim1=1, dim2=2).sum(1)
        return torch.stack([torch.ones_like(count), count], 1)


@pytest.mark.parametrize(
    "x", [torch.ones(10, 3), torch.zeros(10, 1), torch.full((10,), 4), None], ids=["ones", "zeros", "integer", "none"]
)
def test_a_motif_is_found_where_features_are_constant_or_absent(x):
    graph = Data(x=x, edge_index=tadpole(), num_nodes=10)
    found = ew.explain(CountsTriangles(), graph, method="pgm", budget=3)[0]
    assert graph.edge_index[:, found.subgraph].unique().tolist() == [0, 1, 2]


class CountsPairs(nn.Module):
    """Class 1 means that two nodes of one category are joined."""

    def __init__(self, category):
        super().__init__()
        self.embed, self.conv = nn.Embedding.from_pretrained(torch.eye(3)[:, [category]]), gnn.SimpleConv()

    def forward(self, x, edge_index, batch):
        x = self.embed(x)
        count = gnn.global_add_pool(x * self.conv(x, edge_index), batch)
        return torch.cat([torch.ones_like(count), count], 1)


@pytest.mark.parametrize("category", range(3))
def test_a_motif_of_any_integer_category_is_found(category):
    x = (torch.tensor([1, 2, 1, 2, 1, 0, 0, 2, 1, 2]) + category) % 3
    found = ew.explain(CountsPairs(category), Data(x=x, edge_index=tadpole()), method="pgm", budget=1)[0]
    assert tadpole()[:, found.subgraph].unique().tolist() == [5, 6]


def test_a_fall_that_is_rare_is_still_traced():
    graph, method = Data(x=torch.ones(10, 1), edge_index=tadpole()), ew.PGMExplainer(cut_rate=0.02, candidates=0)
    found = ew.explain(CountsTriangles(), graph, method=method, budget=3)[0]
    assert found.sufficient and found.necessary


@pytest.mark.parametrize(("x", "how", "cause"), [(None, "zero", "have none"), (torch.arange(10), "mean", "integers")])
def test_a_perturbation_that_does_not_fit_the_features_is_refused(x, how, cause):
    with pytest.raises(ew.UnsupportedError, match=cause):
        ew.explain(
            CountsTriangles(), Data(x=x, edge_index=tadpole(), num_nodes=10), method=ew.PGMExplainer(perturb=how)
        )
