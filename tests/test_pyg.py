"""The plug-in for PyG's `Explainer`, and `to_pyg`, against `explain` called directly."""

from dataclasses import fields, replace
from functools import cache

import matplotlib
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.explain import Explainer, HeteroExplanation, fidelity, unfaithfulness

import edgewise as ew
from edgewise.conformance import networks, samples
from edgewise.conformance.samples import RATES
from edgewise.conformance.zoo import ZOO, Case
from edgewise.graph.splitting import split_by

matplotlib.use("Agg")
FAST = ew.IntegratedGradients(steps=2)
LINKS = torch.tensor([[3, 5, 9], [17, 24, 2]])


class Typed(nn.Module):
    """Called with dictionaries, as PyG's `Explainer` needs."""

    def __init__(self, level):
        super().__init__()
        self.inner = networks.Typed(networks.relation_wise, level)

    def forward(self, x_dict, edge_index_dict, edge_label_index=None, batch_dict=None):
        data = HeteroData().set_value_dict("x", x_dict).set_value_dict("edge_index", edge_index_dict)
        data[RATES].edge_label_index = edge_label_index
        data["user"].batch = batch_dict["user"] if batch_dict else torch.zeros(len(x_dict["user"]), dtype=torch.long)
        return self.inner(data)


def _typed(level, graphs):
    return Case(lambda: Typed(level), graphs, lambda m, g: m(g.x_dict, g.edge_index_dict, LINKS[:, :1] * 0))


CASES = ZOO | {
    "graphs": Case(networks.Plain),
    "typed nodes": _typed("node", lambda: [samples.typed_graph()]),
    "typed links": _typed("link", lambda: [samples.typed_graph()]),
    "typed graphs": _typed("graph", lambda: [samples.typed_graph(6, 4), samples.typed_graph(5, 5)]),
}


@cache
def build(name):
    """The model, and graphs with only the attributes that it reads."""
    model, graphs = CASES[name].build()
    for graph in graphs:
        if isinstance(graph, Data):
            graph.num_nodes = graph.num_nodes
        for key in ("edge_attr", "edge_type", "pos"):
            graph.stores[0].pop(key, None)
    return model, graphs


def explainer(model, level, method=FAST, mode="multiclass_classification", returns="raw", options=None, **config):
    config = {"explanation_type": "model", "edge_mask_type": "object"} | config
    model_config = {"mode": mode, "task_level": level, "return_type": returns}
    return Explainer(model, ew.PyGAlgorithm(method, **options or {}), model_config=model_config, **config)


def gather(result, name):
    return torch.cat([store[name] for store in (result.node_stores if "node" in name else result.edge_stores)])


def assert_same(result, found, graph=None):
    """`found` explains the graphs of a batch, or nodes or links of `graph`."""
    scores, inside = [], []
    for one in found:
        count = len(one.edge_ids) if graph is None else len(gather(result, "edge_score"))
        scores.append(torch.full((count,), -torch.inf).index_put((one.edge_ids,), one.edge_scores))
        inside.append(torch.isin(torch.arange(count), one.subgraph))
    expected = torch.cat(scores) if graph is None else torch.stack(scores).amax(0)
    torch.testing.assert_close(gather(result, "edge_score").nan_to_num(-torch.inf), expected, atol=1e-4, rtol=1e-3)
    assert torch.equal(gather(result, "in_subgraph"), torch.cat(inside) if graph is None else sum(inside) > 0)
    assert result.sufficient.tolist() == [one.sufficient for one in found]
    assert result.necessary.tolist() == [one.necessary for one in found]
    mask = gather(result, "edge_mask")
    assert ((mask >= 0) & (mask <= 1)).all()
    assert (mask[expected.argsort()].diff() >= -1e-4).all()
    assert (mask[expected.isinf()] == 0).all()


def quick(name):
    """The method with its loops cut short."""
    method = ew.METHODS[name]()
    loops = [f.name for f in fields(method) if f.name.endswith(("steps", "samples", "rollouts", "updates"))]
    return replace(method, **{key: min(getattr(method, key), 8 if "samples" in key else 2) for key in loops})


@pytest.mark.parametrize("name", ew.METHODS)
def test_every_method_gives_the_scores_of_explain(name):
    model, graphs = build("graphs")
    batch = Batch.from_data_list(graphs[:2])
    result = explainer(model, "graph", quick(name))(batch.x, batch.edge_index, batch=batch.batch)
    assert_same(result, ew.explain(model, graphs[:2], method=quick(name)))


def test_scores_within_zero_and_one_are_the_mask():
    model, (graph,) = build("GCN")
    result = explainer(model, "node", "random", node_mask_type="object")(graph.x, graph.edge_index, index=3)
    (one,) = ew.explain(model, graph, nodes=[3], method="random")
    assert torch.equal(result.edge_mask[one.edge_ids], one.edge_scores)
    assert torch.equal(result.node_mask[one.node_ids, 0], one.node_scores)
    assert torch.equal(result.node_score[one.node_ids], one.node_scores)


@pytest.mark.parametrize(
    ("name", "mode", "returns", "options"),
    [
        ("graphs", "multiclass_classification", "raw", {"budget": 2, "drop_isolated": True}),
        ("edge weights", "multiclass_classification", "raw", {}),
        ("probabilities", "multiclass_classification", "probs", {}),
        ("log-probabilities", "multiclass_classification", "log_probs", {}),
        ("binary, one logit", "binary_classification", "raw", {}),
        ("binary, one probability", "binary_classification", "probs", {}),
        ("multi-label", "binary_classification", "raw", {"task": "multilabel", "target": 2}),
        ("regression", "regression", "raw", {}),
        ("integer features", "multiclass_classification", "raw", {}),
        ("no node features", "multiclass_classification", "raw", {}),
    ],
)
def test_a_hand_made_batch(name, mode, returns, options):
    model, graphs = build(name)
    batch = Batch.from_data_list(graphs)
    extra = {"edge_weight": batch.edge_weight} if "edge_weight" in batch else {}
    result = explainer(model, "graph", FAST, mode, returns, options)(
        batch.x, batch.edge_index, batch=batch.batch, **extra
    )
    assert_same(result, ew.explain(model, graphs, method=FAST, **CASES[name].options | options))


class Conditioned(nn.Module):
    """Takes an optional batch vector, a row per graph, and a setting."""

    def __init__(self):
        super().__init__()
        self.layer = gnn.GraphConv(samples.WIDTH, 3)

    def forward(self, x, edge_index, u, scale=1.0, batch=None):
        return gnn.global_add_pool(self.layer(x, edge_index).tanh(), batch) * u * scale


@pytest.mark.parametrize("count", [1, 3])
def test_graph_attributes_and_plain_arguments_reach_the_model(count):
    model, graphs = Case(Conditioned, samples.simple_graphs).build()
    graphs = [Data(g.x, g.edge_index, u=g.x[:1, :3]) for g in graphs[:count]]
    batch = Batch.from_data_list(graphs)
    extra = {"batch": batch.batch} if count > 1 else {}
    result = explainer(model, "graph")(batch.x, batch.edge_index, u=batch.u, scale=-2.0, **extra)
    call = lambda model, data: model(data.x, data.edge_index, data.u, -2.0, data.batch)  # noqa: E731
    assert_same(result, ew.explain(model, graphs, method=FAST, forward=call))


def test_index_picks_graphs_of_a_batch():
    model, graphs = build("graphs")
    batch = Batch.from_data_list(graphs)
    result = explainer(model, "graph")(batch.x, batch.edge_index, batch=batch.batch, index=1)
    own = batch.batch[batch.edge_index[0]] == 1
    torch.testing.assert_close(result.edge_score[own], ew.explain(model, graphs[1], method=FAST)[0].edge_scores)
    assert result.edge_score[~own].isnan().all()


@pytest.mark.parametrize("index", [3, [17, 3], torch.arange(120) % 50 == 3], ids=["int", "list", "mask"])
def test_nodes(index):
    model, (graph,) = build("GCN")
    result = explainer(model, "node")(graph.x, graph.edge_index, index=index)
    assert_same(result, ew.explain(model, graph, nodes=index, method=FAST), graph)


def test_nodes_of_a_batch_keep_their_own_graphs_statistics():
    model, graphs = Case(
        lambda: gnn.GraphSAGE(samples.WIDTH, 8, 2, 3, norm="graph_norm"), samples.simple_graphs
    ).build()
    batch = Batch.from_data_list(graphs)
    result = explainer(model, "node")(batch.x, batch.edge_index, batch=batch.batch, index=2)
    (one,) = ew.explain(model, graphs[0], nodes=[2], method=FAST)
    torch.testing.assert_close(result.edge_score[one.edge_ids], one.edge_scores, atol=1e-4, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_a_sparse_adjacency():
    model, (graph,) = build("sparse adj_t")
    result = explainer(model, "node")(graph.x, graph.adj_t, index=3)
    assert_same(result, ew.explain(model, graph, nodes=[3], method=FAST), graph)


@pytest.mark.parametrize(
    ("links", "index", "rows"), [(LINKS, None, [0, 1, 2]), (LINKS, 1, [1]), (LINKS[:, 0], None, [0])]
)
def test_links(links, index, rows):
    model, (graph,) = build("links")
    result = explainer(model, "edge", mode="binary_classification")(
        graph.x, graph.edge_index, edge_label_index=links, index=index
    )
    assert_same(result, ew.explain(model, graph, links=LINKS.T[rows].tolist(), method=FAST), graph)


@pytest.mark.parametrize("method", [FAST, ew.VInfoR(steps=2)], ids=["ig", "vinfor"])
def test_heterogeneous_nodes_and_links(method):
    model, (graph,) = build("typed nodes")
    result = explainer(model, "node", method)(graph.x_dict, graph.edge_index_dict, index=[1, 8])
    assert isinstance(result, HeteroExplanation)
    assert_same(result, ew.explain(model, graph, nodes=("user", [1, 8]), method=method), graph)
    model, (graph,) = build("typed links")
    result = explainer(model, "edge", method, "binary_classification", options={"kind": RATES})(
        graph.x_dict, graph.edge_index_dict, edge_label_index=LINKS
    )
    assert_same(result, ew.explain(model, graph, links=(RATES, LINKS), method=method), graph)


def test_a_heterogeneous_batch():
    model, graphs = build("typed graphs")
    batch = Batch.from_data_list(graphs)
    result = explainer(model, "graph")(batch.x_dict, batch.edge_index_dict, batch_dict=batch.batch_dict)
    found = ew.explain(model, graphs, method=FAST)
    for kind in batch.edge_types:
        torch.testing.assert_close(result[kind].edge_score, torch.cat([one.edges_by_type()[kind][1] for one in found]))
    alone = explainer(model, "graph")(graphs[0].x_dict, graphs[0].edge_index_dict)
    assert_same(alone, found[:1])


def test_phenomenon_explains_each_instances_label():
    model, graphs = build("graphs")
    batch, labels = Batch.from_data_list(graphs), torch.tensor([2, 0, 1, 0, 2, 1])
    result = explainer(model, "graph", explanation_type="phenomenon")(
        batch.x, batch.edge_index, batch=batch.batch, target=labels
    )
    assert_same(result, [ew.explain(model, g, method=FAST, target=y)[0] for g, y in zip(graphs, labels)])

    model, (graph,) = build("GCN")
    labels = torch.arange(graph.num_nodes) % 3
    result = explainer(model, "node", explanation_type="phenomenon")(
        graph.x, graph.edge_index, target=labels, index=[17, 3]
    )
    assert_same(result, [ew.explain(model, graph, nodes=[i], method=FAST, target=i % 3)[0] for i in (17, 3)], graph)

    model, (graph,) = build("links")
    result = explainer(model, "edge", mode="binary_classification", explanation_type="phenomenon")(
        graph.x, graph.edge_index, edge_label_index=LINKS[:, :2], target=torch.tensor([1.0, 0.0])
    )
    found = [ew.explain(model, graph, links=[LINKS.T[i].tolist()], method=FAST, target=1 - i)[0] for i in (0, 1)]
    assert_same(result, found, graph)


def test_thresholds():
    model, (graph,) = build("GCN")
    (one,) = ew.explain(model, graph, nodes=[3], method="random", budget=2)

    def kept(kind, value):
        config = {"threshold_type": kind, "value": value}
        result = explainer(model, "node", "random", threshold_config=config)(graph.x, graph.edge_index, index=3)
        return result.edge_mask.nonzero().view(-1)

    assert torch.equal(kept("topk", 4), one.subgraph)
    assert torch.equal(kept("topk_hard", 4), one.subgraph)
    assert torch.equal(kept("hard", 0.5), one.edge_ids[one.edge_scores > 0.5])


def test_pygs_metrics_agree_with_the_verdicts_on_a_sum_model():
    """There, multiplying by a 0/1 mask is deletion."""
    model, graphs = Case(networks.Scriptable).build()
    batch, pyg = Batch.from_data_list(graphs), explainer(model, "graph")
    result = pyg(batch.x, batch.edge_index, batch=batch.batch)
    assert 0 <= unfaithfulness(pyg, result) <= 1
    result.edge_mask = result.in_subgraph.float()
    expected = float(result.necessary.float().mean()), 1 - float(result.sufficient.float().mean())
    assert fidelity(pyg, result) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["GCN", "typed nodes"])
def test_feature_masks_and_pygs_pictures(name, tmp_path):
    model, (graph,) = build(name)
    typed = isinstance(graph, HeteroData)
    inputs = (graph.x_dict, graph.edge_index_dict) if typed else (graph.x, graph.edge_index)
    result = explainer(model, "node", node_mask_type="common_attributes")(*inputs, index=8)
    (one,) = ew.explain(model, graph, nodes=("user", [8]) if typed else [8], method=FAST, features=True)
    for store, scores in zip(result.node_stores, one.feature_scores.values(), strict=True):
        torch.testing.assert_close(store.feature_score[0], scores)
        assert store.node_mask[0].argmax() == scores.argmax()
    result.visualize_feature_importance(str(tmp_path / "features.png"), top_k=3)
    result = explainer(model, "node", node_mask_type="object")(*inputs, index=8)
    result.visualize_graph(str(tmp_path / "graph.png"), **{} if typed else {"backend": "networkx"})
    assert all((tmp_path / name).stat().st_size > 1000 for name in ("features.png", "graph.png"))
    assert result.get_explanation_subgraph().num_edges == (gather(result, "edge_mask") > 0).sum()


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("name", ["graphs", "GCN", "links", "sparse adj_t", "to_hetero", "HeteroConv, graphs"])
def test_to_pyg(name):
    model, graphs = build(name)
    for one in ew.explain(model, graphs, method="random", **CASES[name].options):
        result = one.to_pyg()
        assert result.validate()
        assert torch.equal(gather(result, "edge_mask")[one.edge_ids], one.edge_scores)
        assert gather(result, "edge_mask").count_nonzero() == len(one.edge_ids)
        assert torch.equal(gather(result, "node_mask")[one.node_ids, 0], one.node_scores)
        assert torch.equal(gather(result, "in_subgraph").nonzero().view(-1), one.subgraph)
        assert result.get_explanation_subgraph().num_edges == len(one.edge_ids)
        assert "edge_mask" not in one.graph


def test_to_pyg_leaves_out_the_graphs_own_masks():
    model, (graph,) = build("GCN")
    graph = graph.clone().update({"train_mask": torch.ones(graph.num_nodes, dtype=torch.bool)})
    result = ew.explain(model, graph, nodes=[3], method="random")[0].to_pyg()
    assert sorted(result.available_explanations) == ["edge_mask", "node_mask"]


@settings(max_examples=15)
@given(st.integers(0, 2**16))
def test_splitting_undoes_batching_in_any_order_of_nodes_and_edges(seed):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        batch = Batch.from_data_list(samples.small_graphs())
        nodes, edges = torch.randperm(batch.num_nodes), torch.randperm(batch.num_edges)
    index = nodes.argsort()[batch.edge_index[:, edges]]
    mixed = Data(batch.x[nodes], index, batch.edge_attr[edges], batch=batch.batch[nodes])
    for number, part in enumerate(split_by(mixed)):
        expected = mixed.subgraph(mixed.batch == number)
        for key in ("x", "edge_index", "edge_attr"):
            assert torch.equal(part.graph[key], expected[key])
        assert torch.equal(part.node_ids[part.graph.edge_index], index[:, part.edge_ids])


def test_bad_input_names_the_cause():
    model, (graph,) = build("GCN")
    typed_model, (typed,) = build("typed links")
    pooled, nodes = Case(networks.Scriptable).build()[0], (graph.x, graph.edge_index)
    phenomenon = explainer(model, "node", explanation_type="phenomenon")
    calls = {
        "Did you mean 'budget'": lambda: ew.PyGAlgorithm(budgte=3),
        "Did you mean 'vinfor'": lambda: ew.PyGAlgorithm("vinfo"),
        "node_mask_type='object'": lambda: explainer(model, "node", node_mask_type="attributes"),
        "explanation_type='model'": lambda: explainer(model, "node", mode="regression", explanation_type="phenomenon"),
        "among the 120 nodes": lambda: explainer(model, "node")(*nodes, index=120),
        "each of the 120 nodes": lambda: phenomenon(*nodes, index=3, target=torch.tensor([1])),
        "numbers of classes": lambda: phenomenon(*nodes, index=3, target=torch.full((120,), 0.5)),
        "as edge_label_index=": lambda: explainer(model, "edge")(*nodes),
        "An edge joins two graphs": lambda: explainer(pooled, "graph")(*nodes, batch=torch.arange(120) // 60),
        "Say which edge type": lambda: explainer(typed_model, "edge", mode="binary_classification")(
            typed.x_dict, typed.edge_index_dict, edge_label_index=LINKS
        ),
    }
    for message, call in calls.items():
        with pytest.raises(ew.EdgewiseError, match=message):
            call()
