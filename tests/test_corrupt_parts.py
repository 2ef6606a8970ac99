"""GRABNEL's parts against oracles, and the budgets that the victim enforces."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import ARDRegression
from torch_geometric.data import Data

from edgewise import InputError
from edgewise.conformance.zoo import ZOO
from edgewise.core import Problem, Question
from edgewise.corruptions.edits import write_edits
from edgewise.corruptions.labels import WLFeatures
from edgewise.corruptions.moves import MODES, Moves
from edgewise.corruptions.surrogate import Surrogate, expected_improvement, fit_ard
from edgewise.corruptions.victim import Victim
from edgewise.graph import GraphList


def sparse_problem(rows, features, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features))
    y = x[:, :3] @ [2.0, -1.0, 0.5] + 0.1 * rng.normal(size=rows)
    return x, y / y.std()  # scikit-learn starts from the variance of y, and fit_ard from 1


@pytest.mark.parametrize(("rows", "features", "iterations"), [(40, 10, 1), (40, 10, 30), (15, 30, 10)])
def test_the_regression_is_scikit_learns_ard(rows, features, iterations):
    problems = [sparse_problem(rows, features, seed) for seed in range(3)]
    x, y = (torch.tensor(np.stack(part)) for part in zip(*problems))
    x, y = torch.cat([x, x[:, :2]], 1), torch.cat([y, torch.full((3, 2), torch.nan)], 1)  # rows not yet queried
    for (inputs, targets), mean, covariance in zip(problems, *fit_ard(x, y, ~y.isnan(), iterations)):
        oracle = ARDRegression(max_iter=iterations, tol=0, fit_intercept=False).fit(inputs, targets)
        kept = oracle.lambda_ < oracle.threshold_lambda
        np.testing.assert_allclose(mean, oracle.coef_, atol=1e-6)
        np.testing.assert_allclose(covariance[kept][:, kept], oracle.sigma_, atol=1e-6)
        assert not covariance[~kept].any()


@pytest.mark.parametrize(("mean", "deviation", "best"), [(0, 1, 0), (2, 0.5, 1), (-1, 0.7, 1.5), (0.3, 3, 0.1)])
def test_expected_improvement_is_the_integral(mean, deviation, best):
    integral = stats.norm(mean, deviation).expect(lambda y: y - best, lb=best)
    found = expected_improvement(*torch.tensor([mean, deviation, best], dtype=torch.double))
    assert float(found) == pytest.approx(integral, rel=1e-6)


def test_the_surrogate_scores_lists_of_labels_as_a_dense_model_would():
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(6, (2, 30, 4), generator=generator)
    counts = torch.randint(2, labels.shape, generator=generator).double() * 2 - 1
    dense = torch.zeros(2, 30, 6).double().scatter_add(2, labels, counts)
    gains = dense[:, :20, 0] + 0.3 * torch.randn(2, 20, generator=generator)
    gains /= gains.square().mean(1, keepdim=True).sqrt()
    weights, covariance = fit_ard(dense[:, :20], gains, gains.isfinite(), 5)
    new = dense[:, 20:]
    deviation = (new @ covariance * new).sum(2).clamp(min=1e-12).sqrt()
    expected = expected_improvement((new @ weights[..., None])[..., 0], deviation, gains.amax(1, keepdim=True))
    model = Surrogate(labels[:, :20] * -977, counts[:, :20], 3 * gains, 5)
    torch.testing.assert_close(model.improvement(labels[:, 20:] * -977, counts[:, 20:]), expected)
    unseen = model.improvement(torch.full((2, 2, 1), 5), torch.tensor([[0.0], [1.0]]).double().expand(2, 2, 1))
    assert (unseen[:, 1] > unseen[:, 0]).all()


def plain_wl(graph):
    """Each node's label after one round: its own, and the sorted labels of its senders."""
    own, edges = graph.x[:, 0].tolist(), graph.edge_index.T.tolist()
    return [(own[node], *sorted(own[u] for u, v in edges if v == node)) for node in range(len(own))]


def networkx_wl(graph):
    network = nx.Graph()
    network.add_nodes_from((node, {"label": str(label)}) for node, label in enumerate(graph.x[:, 0].tolist()))
    network.add_edges_from(graph.edge_index.T.tolist())
    return [
        found[0] for found in nx.weisfeiler_lehman_subgraph_hashes(network, node_attr="label", iterations=1).values()
    ]


def check_wl(graph, mode, oracle):
    """The features of many moves equal the oracle's differences in counts, up to the names of the labels."""
    union = GraphList(graph).take([0])
    moves, instance = Moves(union, mode), torch.zeros(12, dtype=torch.long)
    noise = union.noise(0).each(torch.tensor([12]))
    drawn = moves.sample(instance, moves.affordable(torch.tensor([MODES[mode]]))[instance], noise)[0]
    ours, theirs = Counter(), Counter()
    for number, (move, labels, counts) in enumerate(zip(drawn, *WLFeatures(moves, union)(drawn))):
        for label, count in zip(labels.tolist(), counts.tolist()):
            ours[label, number] += count
        theirs.update((label, number) for label in oracle(next(write_edits(union, moves.edits(move[None])))))
        theirs.subtract((label, number) for label in oracle(graph))

    def columns(table):
        return sorted(
            [table[label, number] for number in range(len(drawn))] for label in {k[0] for k in table if table[k]}
        )

    assert columns(ours) == columns(theirs)
    return len(drawn)


@pytest.mark.parametrize("mode", MODES)
def test_wl_features_match_networkx(mode):
    index = torch.tensor([*nx.gnm_random_graph(10, 16, seed=1).edges]).T
    graph = Data(x=torch.arange(10)[:, None] % 3, edge_index=torch.cat([index, index.flip(0)], 1))
    assert check_wl(graph, mode, networkx_wl) == 12


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=3, max_size=14),
    st.booleans(),
    st.sampled_from([*MODES]),
)
def test_wl_features_match_a_plain_count_with_directions_loops_and_duplicates(edges, undirected, mode):
    index = torch.tensor([*edges, (0, 1)]).T
    index = torch.cat([index, index.flip(0)], 1) if undirected else index
    check_wl(Data(x=torch.arange(6)[:, None] % 2, edge_index=index), mode, plain_wl)


def test_mutations_keep_one_end_and_rewirings_keep_their_form():
    union = GraphList(ZOO["GraphConv"].build()[1][0]).take([0])
    noise, instance = union.noise(0).each(torch.tensor([200])), torch.zeros(200, dtype=torch.long)
    for mode in MODES:
        moves = Moves(union, mode)
        parents = moves.sample(instance, instance + 1, noise)[0]
        children = moves.mutate(parents, noise.child("mutate"))
        assert (parents[:, 1:, None] == children[:, None, 1:]).flatten(1).any(1).all() or mode == "rewire"
        assert (children == moves.own[children[:, 0]])[:, 1:].any(1).all() or mode != "rewire"
        assert (moves.allowed(children) & (children != parents).any(1)).sum() > 80


def test_the_victim_refuses_what_is_beyond_its_budgets():
    model, graphs = ZOO["GraphConv"].build()
    victim = Victim(next(Problem(model, graphs[0], Question()).games())[1], "remove", torch.tensor([2]), 2)
    own, zeros = victim.moves.own, torch.zeros(5, dtype=torch.long)
    loop = own[:1, [0, 1, 1]]
    for trials, moves, trial in [(1, own[:3], zeros[:3]), (5, own[:5], torch.arange(5)), (1, loop, zeros[:1])]:
        with pytest.raises(InputError, match="beyond"):
            victim.ask(zeros[:trials], moves, trial)
    assert victim.queries.tolist() == [0]
    losses = victim.ask(zeros[:4], own[:4], torch.arange(4))
    assert victim.queries.tolist() == [4] and not victim.open.any()
    assert victim.best.tolist() == [own[losses.argmax()].tolist()]
