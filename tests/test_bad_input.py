"""Each error names the graph, the cause or the way out."""

import pytest
import torch
from support import planted
from torch_geometric.loader import DataLoader

import edgewise as ew
from edgewise.conformance import ZOO
from edgewise.conformance.networks import Plain


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("x", lambda x: x.index_fill(0, torch.tensor(3), torch.nan), "graph 2: x holds NaN at node 3"),
        ("edge_attr", lambda a: a.index_fill(0, torch.tensor(1), torch.inf), "graph 2: edge_attr holds an infinite"),
        ("edge_index", lambda index: index + 1, "graph 2: edge_index is out of range"),
        ("edge_index", lambda index: index - 1, "graph 2: edge_index is out of range.*node -1"),
        ("edge_index", lambda index: index.T, r"graph 2: edge_index must be an integer tensor \[2, edges\]"),
        ("edge_index", lambda index: index.float(), "graph 2: edge_index must be an integer"),
        ("x", lambda x: x[:, :5], "graph 2: x has width 5, but .*graph 0 has width 13"),
        ("edge_attr", lambda a: a[1:], "graph 2: edge_attr has shape .* but there are .* edges"),
        ("edge_attr", lambda a: None, "graph 2: edge_attr is missing"),
    ],
)
def test_a_bad_graph_is_named(key, change, message):
    model, _, graphs = planted()
    graphs = [graph.clone() for graph in graphs[:4]]
    setattr(graphs[2], key, change(graphs[2][key]))
    with pytest.raises(ew.InputError, match=message):
        ew.explain(model, graphs)
    with pytest.raises(ew.InputError, match=f"background {message}"):
        ew.explain(model, graphs[0], method="vinfor", background=graphs)


def test_a_width_that_the_model_cannot_take_is_described():
    model, _, graphs = planted()
    graph = graphs[0].clone()
    graph.x = graph.x[:, :5]
    with pytest.raises(ew.ModelError, match=r"(?s)graph 0.*x of shape \[nodes, 5\].*feature widths"):
        ew.explain(model, graph)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "vinfo"}, "Did you mean 'vinfor'"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "binary", "target": 2}, "target=2 does not exist"),
        ({"target": -1}, "target must be"),
        ({"budget": 1.5}, "budget must be"),
        ({"budget": -1}, "budget must be"),
        ({"budget": "30%"}, "budget must be"),
        ({"seed": 0.5}, "seed must be"),
        ({"drop_isolated": "no"}, "True or False"),
        ({"tolerance": 0.1}, "tolerance is for regression"),
        ({"nodes": [0]}, "needs one graph"),
        ({"nodes": [0], "links": [(0, 1)]}, "not both"),
    ],
)
def test_a_bad_option_is_named(options, message):
    model, _, graphs = planted()
    with pytest.raises(ew.InputError, match=message):
        ew.explain(model, graphs, **options)


@pytest.mark.parametrize("settings", [{"pi": 1}, {"tau": 0}, {"steps": 2.5}, {"beta": float("nan")}, {"mixup": "yes"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ew.InputError, match=f"{next(iter(settings))} must be"):
        ew.VInfoR(**settings)


def test_things_that_are_not_models_or_graphs():
    model, _, graphs = planted()
    with pytest.raises(ew.InputError, match=r"loader\.dataset"):
        ew.explain(model, DataLoader(graphs))
    with pytest.raises(ew.ModelError, match=r"must be a torch\.nn\.Module"):
        ew.explain(model.state_dict(), graphs)


@pytest.mark.parametrize(
    ("case", "options", "message"),
    [
        ("GCN", {"nodes": [120]}, "Node 120 does not exist: the graph has 120 nodes"),
        ("GCN", {"nodes": [-1]}, "Node -1 does not exist"),
        ("GCN", {"nodes": [1.5]}, "nodes must be node numbers"),
        ("GCN", {}, r"pass nodes=\[...\]"),
        ("GCN", {"links": [(0, 1)]}, "show how they score a link"),
        ("links", {"links": [(0, 500)]}, r"Link \(0, 500\) does not exist"),
        ("links", {}, "Say which to explain: links="),
        ("HeteroConv", {"nodes": [1]}, "name the type"),
        ("HeteroConv", {"nodes": ("users", [1])}, "Did you mean 'user'"),
        ("HeteroConv, links", {"links": (("user", "rate", "item"), [(1, 2)])}, "Unknown edge type.*Did you mean"),
        ("HeteroConv, links", {"links": ("rates", [(1, 2)])}, "An edge type is"),
        ("GCN", {"forward": lambda model, data: model(data.x, data.edge_index)[:, 0]}, "one number per node"),
        ("regression", {}, "task='binary' if .* task='regression'"),
        ("multi-label", {"task": "regression"}, "Say which to explain: target=0 to 3"),
    ],
)
def test_an_unclear_question_says_what_to_pass(case, options, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.explain(*ZOO[case].build(), **options)


def test_an_output_of_nan_is_not_explained():
    with pytest.raises(ew.ModelError, match=r"output for graph \d is NaN"):
        ew.explain(Plain(finish=lambda out, _: out * torch.nan), ZOO["GCNConv"].build()[1])
