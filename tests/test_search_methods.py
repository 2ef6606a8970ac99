from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import planted
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise.core import Problem, Question
from edgewise.methods.refine import contrast
from edgewise.models import GIN
from edgewise.parts.growth_episodes import Costs, Episodes
from edgewise.parts.growth_policy import Policy, readable
from edgewise.parts.neighbours import Neighbours
from edgewise.parts.node_sets import NodeSets
from edgewise.parts.scorers import Slot

MODEL = GIN(3, 2, hidden=8).eval()
COSTS = Costs(0.1, 0.2, 0.0)
QUICK = [
    ew.SubgraphX(rollouts=2, samples=2),
    ew.ReFine(steps=3, tuning_steps=2),
    ew.RGExplainer(steps=5, order_steps=1, set_steps=1, locator_steps=2, max_nodes=5, episodes=2),
]
EDGES = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=14)


def graph_of(edges):
    x = 3 * torch.randn(1 + max(map(max, edges)), 3, generator=torch.Generator().manual_seed(0))
    return Data(x, to_undirected(torch.tensor(edges).T))


def game_of(graph):
    return next(Problem(MODEL, [graph], Question()).games())[1]


def random_policy(game, max_nodes):
    source = torch.Generator().manual_seed(0)
    policy = Policy(Slot.list(readable(game)), 8, max_nodes, source).requires_grad_(False)
    policy.heads.normal_(generator=source)
    return policy


@pytest.mark.parametrize("hops", [1, 5])
def test_the_value_of_a_set_is_its_exact_shapley_value(hops):
    edges, chosen = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (1, 3)], {1, 2}
    graph = graph_of(edges)
    wanted = int(MODEL(graph.x, graph.edge_index).argmax())

    def log_odds(present):
        kept = torch.isin(graph.edge_index, torch.tensor([*present], dtype=torch.long)).all(0)
        logits = MODEL(graph.x, graph.edge_index[:, kept]).detach()[0]
        return float(logits[wanted] - logits[1 - wanted])

    near = set(nx.multi_source_dijkstra_path_length(nx.Graph(edges), chosen, cutoff=hops))
    far, orders = set(range(6)) - near, permutations([*(near - chosen), "set"])
    befores = [far | set(order[: order.index("set")]) for order in orders]
    gains = [log_odds(before | chosen) - log_odds(before) for before in befores]
    found = NodeSets(game_of(graph), 4000, hops, seed=0).shapley(np.isin(range(6), [*chosen])[None])
    assert found[0] == pytest.approx(np.mean(gains), abs=4 * np.std(gains) / 4000**0.5)


@given(EDGES)
def test_the_search_visits_connected_sets(edges):
    whole, sets = nx.Graph(edges), NodeSets(game_of(graph_of(edges)), 2, 3, seed=0)
    states = ew.SubgraphX(rollouts=3, leaf_nodes=2).search(sets)
    assert min(map(len, states)) <= 2
    for state in states[1:]:
        assert nx.is_connected(whole.subgraph(np.array(sorted(whole))[state.nodes].tolist()))


@given(EDGES)
def test_every_prefix_of_an_episode_is_connected(edges):
    game = game_of(graph_of(edges))
    episodes = Episodes(game, 4, COSTS, game.graphs.noise(0))
    seeds = episodes.random_seeds()
    grown, _ = random_policy(game, 5).grow(game, episodes.around, seeds, episodes.sampled)
    for joined in torch.cat([grown, episodes.breadth_first(seeds, 4)]).view(8, -1):
        order = joined.argsort()[int((joined < 0).sum()) :].tolist()
        assert joined[order].tolist() == list(range(len(order))) and 1 <= len(order) <= 5
        assert all(nx.is_connected(nx.Graph(edges).subgraph(order[: end + 1])) for end in range(len(order)))


def test_episodes_are_drawn_with_the_probability_that_the_policy_states():
    game, count = game_of(graph_of([(0, 1), (0, 2), (1, 3), (2, 3)])), 4000
    episodes = Episodes(game, count, COSTS, game.graphs.noise(0))
    seeds = (torch.arange(4) == 0).repeat(count)
    joined, likelihood = random_policy(game, 4).grow(game, episodes.around, seeds, episodes.sampled)
    _, kind, counts = joined.view(count, 4).unique(dim=0, return_inverse=True, return_counts=True)
    assert len(counts) > 4 and torch.allclose(counts[kind] / count, likelihood.exp(), atol=0.025)


def test_the_reward_is_that_of_the_induced_subgraph():
    graph = graph_of([(0, 1), (1, 2), (2, 3), (3, 4)])
    game, part = game_of(graph), graph.subgraph(torch.arange(3))
    loss = torch.nn.functional.cross_entropy(MODEL(part.x, part.edge_index), game.aim.prediction).item()
    rewards = Episodes(game, 1, COSTS, game.graphs.noise(0)).rewards(torch.tensor([0, 1, 2, -1, -1]))
    assert rewards.item() == pytest.approx(-(loss + 2 * COSTS.size + 2 * COSTS.depth), abs=1e-5)
    assert Neighbours(game.graphs).hops(torch.arange(5) == 0, 2).tolist() == [0, 1, 2, 3, 3]


def test_the_contrast_follows_its_formula():
    vectors, labels = torch.tensor([[2.0, 0], [3, 4], [0, 1], [-1, 0]]), torch.tensor([0, 0, 1, 1])
    shares = torch.tensor([1.6 / 1.6, 1.6 / 2.4, 1 / 1.8, 1])
    assert torch.isclose(contrast(vectors, labels), -(shares / 0.1).exp().sum().log())


@pytest.mark.parametrize(("name", "count"), [("subgraphx", 6), ("refine", 24), ("rgexplainer", 24)])
def test_the_defaults_find_a_planted_motif(name, count):
    model, train, graphs = planted()
    table = ew.evaluate(model, graphs[:count], ew.explain(model, graphs[:count], method=name, background=train))
    assert table.AUC[name] > 0.8 and table.AUC["random"] < 0.65


def test_fine_tuning_is_per_graph_and_leaves_the_fitted_scorer_alone():
    model, train, graphs = planted()
    tuned, plain = (ew.ReFine(steps=3, tuning_steps=steps).fit(model, train[:40]) for steps in (10, 0))
    together, alone = (ew.explain(model, part, method=tuned)[-1].edge_scores for part in (graphs[:5], graphs[4:5]))
    assert torch.allclose(together, alone, atol=1e-3)
    assert not torch.allclose(alone, ew.explain(model, graphs[4], method=plain)[0].edge_scores, atol=1e-2)
    assert all(map(torch.equal, tuned.fitted.scorer.parameters(), plain.fitted.scorer.parameters()))


@pytest.mark.parametrize("method", QUICK, ids=lambda method: method.name)
@pytest.mark.parametrize("case", ["GCN", "links", "HeteroConv", "regression", "multi-label"])
def test_task_levels(method, case):
    assert ew.conformance.check(method, ew.conformance.ZOO[case]) in ("masks", "deletion")


@pytest.mark.parametrize("method", [ew.ReFine(steps=2), ew.RGExplainer(steps=1, set_steps=1, locator_steps=1)])
def test_a_saved_method_gives_the_same_scores(method, tmp_path):
    model, train, graphs = planted()
    method.fit(model, train[:10]).save(tmp_path / "method")
    first, again = (ew.explain(model, graphs[0], method=m)[0] for m in (method, ew.load_method(tmp_path / "method")))
    assert torch.equal(first.edge_scores, again.edge_scores)


def test_refusals():
    with pytest.raises(ew.UnsupportedError, match=r"graph 1, with 3 edges.*max_edges"):
        ew.explain(MODEL, [graph_of([(0, 1)]), graph_of([(0, 1), (1, 2), (2, 3)])], method=ew.SubgraphX(max_edges=2))
    for method, setting in ((ew.SubgraphX, "rollouts"), (ew.ReFine, "ratio"), (ew.RGExplainer, "episodes")):
        with pytest.raises(ew.InputError, match=setting):
            method(**{setting: 0})
