"""Ways in which GNN explainers are known to fail their users. Those of metrics, 14 to 16, are tested with them."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.stats import spearmanr
from support import planted, quick, same_results
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.explain import Explainer, GNNExplainer

import edgewise as ew
from edgewise import conformance
from edgewise.conformance import ZOO, samples
from edgewise.conformance.networks import Plain, Stack


def state_of(model):
    """All that a run could leave behind."""
    return [
        {name: value.tolist() for name, value in model.state_dict().items()},
        [(p.requires_grad, p.grad) for p in model.parameters()],
        [
            (layer.training, sorted(vars(layer)), {k: len(v) for k, v in vars(layer).items() if isinstance(v, dict)})
            for layer in model.modules()
        ],
    ]


def half_trained():
    model, graphs = ZOO["GINConv"].build()
    model.train().layers[0].nn[1].eval()
    model.embed.requires_grad_(False)
    return model, graphs


@pytest.mark.parametrize("name", ew.METHODS)
def test_pitfall_1_the_model_and_graphs_are_unchanged_after_a_run(name):
    model, graphs = half_trained()
    before, copies = state_of(model), copy.deepcopy(graphs)

    def overwrite(model, data):
        data.x.mul_(2)
        return model(data)

    ew.explain(model, graphs, method=quick(name), forward=overwrite)
    assert state_of(model) == before
    for graph, old in zip(graphs, copies):
        assert graph.keys() == old.keys()
        assert all(value.equal(old[key]) and not value.requires_grad for key, value in graph)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, RuntimeError])
@pytest.mark.parametrize("passes", [0, 3, 9, 14])
def test_pitfall_2_the_model_is_unchanged_after_an_exception_or_ctrl_c(error, passes):
    (model, graphs), calls, armed = half_trained(), itertools.count(), [True]

    def fail(layer, args):
        if armed and next(calls) >= passes:
            raise error

    model.layers[1].register_forward_pre_hook(fail)
    before = state_of(model)
    with pytest.raises(ew.EdgewiseError if error is RuntimeError else error):
        ew.explain(model, graphs[:1], method="vinfor")
    assert state_of(model) == before
    assert not torch.overrides._get_current_function_mode_stack()
    armed.clear()
    assert same_results(*(ew.explain(each, graphs, method="grad") for each in (model, half_trained()[0])))


def test_pitfall_3_methods_can_follow_each_other_and_pygs():
    model, (graph,) = ZOO["GCN"].build()
    expected = ew.explain(model, graph, nodes=[3], method="ig")
    ew.explain(model, graph, nodes=[3], method=quick("pgexplainer"))
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    peer = Explainer(model, GNNExplainer(epochs=2), "model", config, edge_mask_type="object")
    assert peer(graph.x, graph.edge_index, index=3).edge_mask.sum() > 0
    assert same_results(expected, ew.explain(model, graph, nodes=[3], method="ig"))
    assert expected[0].edge_scores.abs().sum() > 0


@pytest.mark.parametrize("name", ["GCNConv", "GATConv", "sorted edges"])
def test_pitfall_4_scores_stay_with_their_edges_when_layers_reorder_them(name):
    model, graphs = ZOO[name].build()
    looped = graphs[2]
    order = torch.randperm(looped.num_edges, generator=torch.Generator().manual_seed(0))
    plain, shuffled = ew.explain(model, [looped, looped.edge_subgraph(order)], method="ig")
    assert plain.path == "masks"
    torch.testing.assert_close(plain.edge_scores[order], shuffled.edge_scores, atol=1e-4, rtol=1e-3)


def test_pitfall_5_cached_and_improved_layers_see_deletion():
    case = ZOO["GCNConv, improved and cached"]
    model, graphs = case.build()
    expected = ew.explain(model, graphs[0], method="ig")
    logits = model(conformance.zoo.batch_of_one(graphs[0]))  # fills the cache
    found = ew.explain(model, graphs[0], method="ig")
    assert same_results(found, expected)
    assert found[0].value == pytest.approx(logits.softmax(1).max().item()) != found[0].value_kept
    assert model.layers[0]._cached_edge_index is not None


def test_pitfall_6_inputs_go_by_name():
    class Both(Plain):
        def forward(self, x, edge_index, edge_weight=None, edge_attr=None, batch=None):
            assert edge_weight is None
            assert edge_attr.shape == (edge_index.size(1), samples.EDGE_WIDTH)
            return super().forward(x, edge_index, batch)

    assert ew.explain(Both(), ZOO["GCNConv"].build()[1], method="grad")[0].path == "masks"


@pytest.mark.parametrize(
    "layer", [lambda: gnn.GCNConv(8, 8), lambda: gnn.APPNP(3, 0.1), lambda: gnn.SGConv(8, 8, K=2)], ids=range(3)
)
@pytest.mark.parametrize("reused", [False, True])
def test_pitfall_7_a_crop_predicts_what_the_whole_graph_does(layer, reused):
    model, (graph,) = conformance.Case(lambda: Stack(layer, pool=False), samples.network).build()
    model.layers.extend([model.layers[0]] * reused)
    found = ew.explain(model, graph, nodes=range(120), method="random")
    values, classes = model(graph).softmax(1).max(1)
    torch.testing.assert_close(torch.tensor([one.value for one in found]), values, atol=1e-4, rtol=0)
    assert [one.prediction for one in found] == classes.tolist()
    assert np.mean([len(one.edge_ids) for one in found]) < graph.num_edges


def test_pitfall_8_gnnexplainer_reflects_the_model_and_not_its_start():
    model, _, graphs = planted()

    def scores(model, seed):
        return torch.cat([one.edge_scores for one in ew.explain(model, graphs, method="gnnexplainer", seed=seed)])

    trained = scores(model, 0)
    assert np.corrcoef(trained, scores(model, 1))[0, 1] > 0.9
    assert spearmanr(trained, scores(ew.models.GIN(13, 2, 5), 0)).statistic < 0.6


@pytest.mark.parametrize("name", ew.METHODS)
def test_pitfalls_9_and_10_directions_agree_and_each_graph_gets_its_share(name):
    model, _, graphs = planted()
    for found in ew.explain(model, graphs[::6], method=quick(name), budget=0.3):
        pairs = [tuple(pair) for pair in found.graph.edge_index.T.tolist()]
        reverse = torch.tensor([pairs.index(pair[::-1]) for pair in pairs])
        assert found.edge_scores.equal(found.edge_scores[reverse])
        assert reverse[found.subgraph].sort().values.equal(found.subgraph)
        assert len(found.subgraph) == 2 * round(0.3 * (len(pairs) // 2))


def test_pitfall_11_the_kind_of_output_does_not_change_the_explanation():
    graphs = ZOO["GCNConv"].build()[1]

    def explain(outputs, finish, **options):
        model, _ = conformance.Case(lambda: Plain(outputs, lambda out, _: finish(out / 8))).build()
        return ew.explain(model, graphs, method="ig", **options)

    for finish in (lambda out: out.softmax(1), lambda out: out.log_softmax(1)):
        assert same_results(explain(3, finish), explain(3, lambda out: out), atol=1e-4)
    as_two_classes = explain(1, lambda out: F.pad(out, (1, 0)))
    assert as_two_classes[0].edge_scores.abs().sum() > 0.01
    for finish in (lambda out: out, torch.sigmoid, F.logsigmoid):
        assert same_results(explain(1, finish, task="binary"), as_two_classes, atol=1e-4)
    one_label = explain(4, lambda out: out[:, 2], task="binary")
    assert same_results(explain(4, torch.sigmoid, task="multilabel", target=2), one_label, atol=1e-4)


def test_pitfall_12_dropout_nan_and_graph_wide_normalisation():
    graphs = ZOO["GCNConv"].build()[1]
    with pytest.raises(ew.ModelError, match=r"training=self\.training"):
        ew.explain(Plain(finish=lambda out, pooled: out + F.dropout(pooled).sum(1, keepdim=True)), graphs)
    mixing = conformance.Case(lambda: Plain(embed=nn.Sequential(nn.Linear(6, 8), gnn.LayerNorm(8)))).build()[0]
    alone = [ew.explain(mixing, graph, method="ig")[0] for graph in graphs]
    assert same_results(ew.explain(mixing, graphs, method="ig"), alone, atol=1e-4)
    graphs[1].x[0, 0] = torch.nan
    with pytest.raises(ew.InputError, match="graph 1: x holds NaN"):
        ew.explain(Plain(), graphs)


def test_pitfall_13_misspelled_options_are_refused():
    model, _, graphs = planted()
    with pytest.raises(TypeError, match="bugdet"):
        ew.explain(model, graphs, bugdet=0.3)
    for make in ew.METHODS.values():
        with pytest.raises(TypeError, match="epohcs"):
            make(epohcs=3)


@pytest.mark.parametrize(
    "case", ["GCNConv", "tuple output", "dict output", "no node features", "integer features", "sparse adj_t"]
)
def test_pitfall_17_ordinary_call_shapes_work(case):
    assert conformance.check(quick("gnnexplainer"), ZOO[case]) == "masks"


@pytest.mark.parametrize(
    "case", ["TopKPooling", "virtual node", "RGCNConv", "HGTConv", "HANConv", "DenseGCNConv", "TorchScript"]
)
def test_pitfall_18_unusual_layers_work(case):
    assert conformance.check(None, replace(ZOO[case], options=ZOO[case].options | {"search": False})) in (
        "masks",
        "deletion",
    )


@pytest.mark.parametrize("case", ["to_hetero", "HeteroConv", "HGTConv", "HANConv"])
def test_pitfall_18_an_empty_relation_works(case):
    def graphs():
        graph = samples.typed_graph()
        graph[samples.FOLLOWS].edge_index = torch.empty(2, 0, dtype=torch.long)
        return [graph]

    empty = conformance.Case(ZOO[case].model, graphs, ZOO[case].call, ZOO[case].options)
    assert conformance.check(quick("vinfor"), empty) in ("masks", "deletion")


@pytest.mark.parametrize("name", ["edgewise", "vinfor"])
def test_the_callers_autocast_changes_nothing(name):
    model, graphs = ZOO["GINEConv"].build()
    with torch.autocast("cpu"):
        found = ew.explain(model, graphs, method=quick(name))
        assert torch.is_autocast_enabled("cpu")
    assert same_results(found, ew.explain(model, graphs, method=quick(name)))


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_pitfall_19_no_grad_numpy_integers_and_invalid_smiles(context):
    model, (graph,) = ZOO["GCN"].build()
    options = {"method": quick("gnnexplainer")}
    with context():
        found = ew.explain(model, graph.clone(), nodes=np.int64(3), budget=np.int32(2), seed=np.int64(1), **options)
    assert same_results(found, ew.explain(model, graph, nodes=[3], budget=2, seed=1, **options))
    with pytest.raises(ew.InputError, match="C1CC"):
        [ew.datasets.from_smiles(smiles) for smiles in ("CCO", "C1CC")]
