"""What `explain` promises, whatever the method."""

import pytest
import torch
from support import planted, quick, same_results
from torch_geometric.data import Batch, InMemoryDataset

import edgewise as ew
from edgewise.conformance import ZOO
from edgewise.conformance.networks import Plain


@pytest.mark.parametrize("name", sorted(ew.METHODS.keys() - {"random", "attention"}))
def test_each_method_finds_a_planted_motif(name):
    model, train, graphs = planted()
    table = ew.evaluate(model, graphs[:8], ew.explain(model, graphs[:8], method=name, background=train, budget=0.3))
    assert table.AUC.iloc[0] > 0.8 > 0.6 > table.AUC["random"]
    assert table.F_NS.iloc[0] > table.F_NS["random"] + 0.2


@pytest.mark.parametrize("name", ew.METHODS)
def test_a_seed_repeats_its_result_and_leaves_the_global_generator_alone(name):
    model, _, graphs = planted()
    first = ew.explain(model, graphs[:3], method=quick(name), seed=5)
    torch.manual_seed(99)
    state = torch.get_rng_state()
    assert same_results(first, ew.explain(model, graphs[:3], method=quick(name), seed=5))
    assert state.equal(torch.get_rng_state())


@pytest.mark.parametrize("name", ["vinfor", "pgexplainer", "mixup-gnnexplainer", "random"])
def test_another_seed_gives_another_result(name):
    model, _, graphs = planted()
    assert not same_results(*(ew.explain(model, graphs[:3], method=quick(name), seed=seed) for seed in (0, 1)))


@pytest.mark.parametrize("name", ["gnnexplainer", "mixup-gnnexplainer", "random"])
def test_a_graphs_neighbours_in_the_call_do_not_change_its_result(name):
    model, train, graphs = planted()
    options = {"method": quick(name), "background": train}
    alone = [ew.explain(model, graph, **options)[0] for graph in graphs[:3]]
    assert same_results(alone, ew.explain(model, graphs[::-1], **options)[::-1][:3], atol=1e-4)


def test_a_list_a_batch_and_a_dataset_give_the_same():
    model, _, graphs = planted()
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    expected = ew.explain(model, graphs, method="grad")
    for given in (Batch.from_data_list(graphs), dataset, tuple(graphs), iter(graphs)):
        assert same_results(expected, ew.explain(model, given, method="grad"))
    assert ew.explain(model, []) == []


@pytest.mark.parametrize(
    ("budget", "edges"), [(0, 0), (1, 1), (3, 3), (999, 10), (0.0, 0), (0.01, 1), (0.5, 5), (1.0, 10)]
)
def test_a_budget_counts_undirected_edges_and_takes_the_best(budget, edges):
    model, _, graphs = planted()
    graph = next(graph for graph in graphs if graph.num_edges == 20)
    (found,) = ew.explain(model, graph, method="random", budget=budget)
    assert len(found.subgraph) == 2 * edges
    assert found.edge_scores[found.subgraph].sort().values.equal(found.edge_scores.sort().values[20 - 2 * edges :])


@torch.no_grad()
def test_drop_isolated_takes_the_stranded_nodes_away():
    model, _, graphs = planted()
    for found in ew.explain(model, graphs[:5], method="random", drop_isolated=True):
        part = found.graph.edge_subgraph(found.subgraph)
        part = part.subgraph(part.edge_index.unique())
        expected = model(part.x, part.edge_index, part.edge_attr).softmax(1)[0, found.target]
        assert found.value_kept == pytest.approx(float(expected), abs=1e-5)


def test_target_explains_the_other_class():
    model, _, graphs = planted()
    own, other = (ew.explain(model, graphs[0], method="ig", target=target)[0] for target in (None, 0))
    assert (own.target, other.target, other.prediction) == (1, 0, 1)
    torch.testing.assert_close(other.edge_scores, -own.edge_scores)


def test_ground_truth_reaches_neither_the_model_nor_the_method():
    model, _, graphs = planted()
    seen = set()

    def forward(model, data):
        seen.update(data.keys())
        return model(data.x, data.edge_index, data.edge_attr, data.batch)

    ew.explain(model, graphs[:2], method=quick("vinfor"), forward=forward)
    assert "x" in seen
    assert "edge_truth" not in seen


def test_a_node_scores_as_its_best_edge():
    model, _, graphs = planted()
    (found,) = ew.explain(model, graphs[0], method="ig")
    for node, score in zip(found.node_ids, found.node_scores):
        assert score == found.edge_scores[(graphs[0].edge_index == node).any(0)].max()


@pytest.mark.parametrize("name", ["edge weights", "integer features"])
def test_a_feature_scores_what_zeroing_it_costs(name):
    model, graphs = ZOO[name].build()
    (found,) = ew.explain(model, graphs[0], method="random", features=True)

    def log_odds(x):
        batch = torch.zeros(len(x), dtype=torch.long)
        return model(x, graphs[0].edge_index, batch, graphs[0].edge_weight).double().softmax(1)[0, found.target].logit()

    x = graphs[0].x
    expected = [log_odds(x) - log_odds(x.index_fill(1, torch.tensor(column), 0)) for column in range(x.size(1))]
    torch.testing.assert_close(found.feature_scores["x"], torch.stack(expected).float(), atol=1e-3, rtol=1e-3)


def test_regression_is_judged_by_the_tolerance():
    model, graphs = ZOO["regression"].build()
    for found in ew.explain(model, graphs, method="random", task="regression", tolerance=0.4):
        assert found.sufficient == (abs(found.value_kept - found.prediction) <= 0.4)
        assert found.necessary == (abs(found.value_removed - found.prediction) > 0.4)


@pytest.mark.parametrize(
    ("outputs", "labels", "task"),
    [
        (1, [0, 1], "binary"),
        (1, [0.3, 2.5], "regression"),
        (3, [0, 2], "multiclass"),
        (2, [[1, 1], [0, 1]], "multilabel"),
    ],
)
def test_labels_tell_the_task(outputs, labels, task):
    graphs = ZOO["GCNConv"].build()[1][:2]
    for graph, label in zip(graphs, labels):
        graph.y = torch.tensor([label])
    assert ew.explain(Plain(outputs), graphs, method="random")[0].task == task


def test_heterogeneous_edges_share_one_ranking_and_translate_back():
    case = ZOO["HeteroConv, links"]
    model, (graph,) = case.build()
    found = ew.explain(model, graph, method="ig", **case.options)[0]
    by_type = found.edges_by_type()
    assert torch.cat([scores for _, scores in by_type.values()]).equal(found.edge_scores)
    (rates, forward), (rated, backward), _ = by_type.values()
    assert rates.equal(rated) and forward.equal(backward)
    assert found.index[0] in found.nodes_by_type()["user"][0]


def test_a_model_may_overwrite_wide_features():
    _, (graph,) = ZOO["GCN"].build()
    graph.x, model = graph.x.repeat(1, 50), ew.models.GCN(300, 3, level="node")
    found = [
        ew.explain(
            model, graph, nodes=[3, 17], method="ig", forward=lambda m, data, f=f: m(f(data.x, 2), data.edge_index)
        )
        for f in (torch.mul, torch.Tensor.mul_)
    ]
    assert same_results(*found, atol=1e-6)
