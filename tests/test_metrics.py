"""`evaluate` against oracles that delete edges with PyG's `edge_subgraph` and count with Python sets."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from scipy.stats import spearmanr
from support import planted
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import MessagePassing

import edgewise as ew
from edgewise.conformance import samples
from edgewise.conformance.zoo import ZOO, batch_of_one
from edgewise.core import memory
from edgewise.metrics import DistributionShift, Metric, RobustFidelity

GRAPH_CASES = ["GINEConv", "binary, one logit", "multi-label", "regression"]
CASES = [*GRAPH_CASES, "GCN", "links", "to_hetero", "HeteroConv, links", "HeteroConv, graphs"]
EVERYTHING = ["shift", RobustFidelity(samples=5)]


def close(value, tolerance=1e-4):
    return pytest.approx(value, abs=tolerance, nan_ok=True)


def mean(values):
    return float(np.mean(values)) if len(values) else np.nan


class Setup:
    """A model of the zoo on simple graphs. The explanations are random ones, under the name "given"."""

    def __init__(self, name):
        self.case = replace(ZOO[name], graphs=samples.simple_graphs) if name in GRAPH_CASES else ZOO[name]
        self.model, self.graphs = self.case.build()

    def explain(self, graphs=None, **options):
        options = {"method": "random", "budget": 0.4, **self.case.options, **options}
        return [replace(one, method="given") for one in ew.explain(self.model, graphs or self.graphs, **options)]

    def evaluate(self, found, graphs=None, **options):
        return ew.evaluate(self.model, graphs or self.graphs, found, **options)

    @torch.no_grad()
    def output(self, one, graph):
        output = self.case.call(self.model, batch_of_one(graph, one.index if one.level.name == "link" else None))
        output = output[one.index] if one.level.name == "node" else output.flatten()
        if one.task in ("binary", "multilabel"):
            return torch.stack([torch.zeros(()), output[one.target if one.task == "multilabel" else 0]])
        return output

    def compare(self, one, graph):
        """Whether `graph` gets the prediction that `one` explains, and by how much its value is lower."""
        whole, other = self.output(one, one.graph), self.output(one, graph)
        if one.task == "regression":
            change = float((whole - other).abs())
            return change <= float((whole - self.output(one, keep(one.graph, []))).abs()) / 2, change
        return bool(whole.argmax() == other.argmax()), float((whole.softmax(0) - other.softmax(0))[whole.argmax()])

    def fidelity(self, found):
        kept = [self.compare(one, keep(one.graph, one.subgraph.tolist())) for one in found]
        removed = [self.compare(one, keep(one.graph, rest(one))) for one in found]
        p_s, p_n = mean([same for same, _ in kept]), mean([not same for same, _ in removed])
        return {
            "P_S": p_s,
            "P_N": p_n,
            "F_NS": 2 * p_s * p_n / (p_s + p_n) if p_s + p_n else 0,
            "fidelity+": mean([fall for _, fall in removed]),
            "fidelity-": mean([fall for _, fall in kept]),
            "size": mean([len(edges(one, one.subgraph)) / max(len(scored(one)), 1) for one in found]),
        }

    @torch.no_grad()
    def embedding(self, one, graph):
        """For a homogeneous graph."""
        layers = []
        convs = [layer for layer in self.model.modules() if isinstance(layer, MessagePassing)]
        hooks = [layer.register_forward_hook(lambda _, __, out: layers.append(out.clone())) for layer in convs]
        self.output(one, graph)
        for hook in hooks:
            hook.remove()
        rows = torch.cat(layers, 1)
        return (rows.mean(0) if one.level.name == "graph" else rows[torch.tensor(one.index)]).flatten().numpy()


setup = cache(Setup)


def keep(graph, columns):
    flags = torch.isin(torch.arange(graph.num_edges), torch.tensor(columns, dtype=torch.long))
    if isinstance(graph, HeteroData):
        flags = dict(zip(graph.edge_types, flags.split([store.num_edges for store in graph.edge_stores])))
    return graph.edge_subgraph(flags)


def rest(one):
    return sorted({*range(one.graph.num_edges)} - {*one.subgraph.tolist()})


def names(graph):
    """A name for each column that the two directions of an undirected edge share."""
    if isinstance(graph, Data):
        return [frozenset(ends) for ends in graph.edge_index.T.tolist()]
    return [
        (samples.RATES, v, u) if kind == samples.RATED else (kind, u, v)
        for kind, index in graph.edge_index_dict.items()
        for u, v in index.T.tolist()
    ]


def edges(one, columns):
    return {*map(names(one.graph).__getitem__, columns.tolist())}


def scored(one):
    return dict(zip(map(names(one.graph).__getitem__, one.edge_ids.tolist()), one.edge_scores.tolist()))


def flagged(one, attribute):
    """Of the edges in reach, those that have the attribute set."""
    flags = torch.cat([store[attribute] for store in one.graph.edge_stores])
    return edges(one, flags.nonzero().view(-1)) & edges(one, one.edge_ids)


def with_truth(graph):
    """Every third edge is true."""
    graph = graph.clone()
    true = {*list(dict.fromkeys(names(graph)))[::3]}
    flags = torch.tensor([name in true for name in names(graph)])
    for store, part in zip(graph.edge_stores, flags.split([store.num_edges for store in graph.edge_stores])):
        store.edge_truth = part
    return graph


def jaccard(a, b):
    return len(a & b) / len(a | b)


def assert_row(table, expected, row="given"):
    assert table.loc[row, list(expected)].to_dict() == close(expected)


@pytest.mark.parametrize("name", CASES)
def test_fidelity_equals_real_deletion(name):
    world = setup(name)
    found = world.explain()
    assert_row(world.evaluate(found), world.fidelity(found))


def test_drop_isolated_is_taken_from_the_explanations():
    world = setup("GINEConv")
    found = world.explain(drop_isolated=True)
    parts = [keep(one.graph, one.subgraph.tolist()) for one in found]
    falls = []
    for one, part in zip(found, parts):
        stranded = {*one.graph.edge_index[0].tolist()} - {*part.edge_index[0].tolist()}
        nodes = torch.tensor([node for node in range(part.num_nodes) if node not in stranded])
        falls.append(world.compare(one, part.subgraph(nodes))[1])
    assert_row(world.evaluate(found), {"fidelity-": mean(falls)})
    assert mean(falls) != close(world.fidelity(found)["fidelity-"])


@pytest.mark.parametrize("name", ["GINEConv", "GCN", "HeteroConv, links", "HeteroConv, graphs"])
def test_ground_truth_equals_counting(name):
    world = setup(name)
    graphs = [with_truth(graph) for graph in world.graphs]
    found = world.explain(graphs)
    pairs = [(edges(one, one.subgraph), flagged(one, "edge_truth")) for one in found]
    scores = [(score, edge in true) for one, (_, true) in zip(found, pairs) for edge, score in scored(one).items()]
    expected = {
        "AUC": mean([(a > b) + (a == b) / 2 for (a, yes), (b, no) in product(scores, scores) if yes and not no]),
        "precision": mean([len(chosen & true) / len(chosen) for chosen, true in pairs]),
        "recall": mean([len(chosen & true) / len(true) for chosen, true in pairs]),
    }
    assert_row(world.evaluate(found, graphs), expected)


def test_graphs_without_a_true_edge_do_not_count_toward_ground_truth():
    world, columns = setup("GINEConv"), ["AUC", "precision", "recall"]
    graphs = [with_truth(world.graphs[0]), *world.graphs[1:]]
    found = world.explain(graphs)
    pd.testing.assert_frame_equal(
        world.evaluate(found, graphs)[columns], world.evaluate(found[:1], graphs[:1])[columns]
    )
    assert not {*columns} & {*world.evaluate(world.explain())}


@pytest.mark.parametrize("name", CASES)
def test_robust_fidelity_is_plain_fidelity_at_the_extremes(name):
    world = setup(name)
    table = world.evaluate(world.explain(), metrics=RobustFidelity(alpha1=1, alpha2=0, samples=3))
    for sign in "+-":
        assert table[f"robust fidelity{sign}"].tolist() == close(table[f"fidelity{sign}"].tolist())


@pytest.mark.parametrize("name", ["binary, one logit", "regression"])
def test_robust_fidelity_approaches_the_exact_expectation(name):
    world = setup(name)
    graph = Data(x=world.graphs[0].x[:6], edge_index=torch.tensor([[0, 1, 1, 2, 2, 3, 1, 4], [1, 0, 2, 1, 3, 2, 4, 1]]))
    (one,) = world.explain([graph], budget=2)

    def moments(at_risk, chance):
        """Over every way to delete the edges at risk."""
        ways = [gone for count in range(len(at_risk) + 1) for gone in combinations(at_risk, count)]
        weights = [chance ** len(gone) * (1 - chance) ** (len(at_risk) - len(gone)) for gone in ways]
        stay = [[column for column, edge in enumerate(names(graph)) if edge not in gone] for gone in ways]
        falls = np.array([world.compare(one, keep(graph, columns))[1] for columns in stay])
        return np.dot(weights, falls), np.dot(weights, (falls - np.dot(weights, falls)) ** 2) ** 0.5

    row = world.evaluate([one], [graph], metrics=RobustFidelity(alpha1=0.3, alpha2=0.8, samples=2500)).loc["given"]
    inside = edges(one, one.subgraph)
    for sign, (value, spread) in {"+": moments(inside, 0.3), "-": moments({*names(graph)} - inside, 0.2)}.items():
        assert row[f"robust fidelity{sign}"] == close(value, 4 * spread / 50)
    assert row["robust fidelity gap"] == close(row["robust fidelity+"] - row["robust fidelity-"])


@pytest.mark.parametrize("name", ["GINEConv", "regression", "GCN", "links"])
def test_shift_equals_distances_between_hooked_embeddings(name):
    world = setup(name)
    found = world.explain()[:2]  # each is the other's only possible partner
    expected = {}
    for prefix in ("", "mixed "):
        pairs = []
        for one, other in (found, found[::-1]):
            parts = [keep(one.graph, one.subgraph.tolist()), keep(other.graph, rest(other))][: 1 + bool(prefix)]
            joined = Batch.from_data_list(parts)
            shown = Data(x=joined.x, edge_index=joined.edge_index, edge_attr=joined.edge_attr)
            pairs.append((world.embedding(one, one.graph), world.embedding(one, shown)))
        expected[f"{prefix}cosine shift"] = mean([distance.cosine(*pair) for pair in pairs])
        expected[f"{prefix}Euclidean shift"] = mean([distance.euclidean(*pair) for pair in pairs])
    assert_row(world.evaluate(found, world.graphs[:2], metrics=DistributionShift(cross_edges=0)), expected)
    crossed = world.evaluate(found, world.graphs[:2], metrics=DistributionShift(cross_edges=200)).loc["given"]
    assert crossed["Euclidean shift"] == close(expected["Euclidean shift"])
    assert crossed["mixed Euclidean shift"] != close(expected["mixed Euclidean shift"])


def test_shift_on_a_heterogeneous_graph_reads_the_layers_that_reach_the_node():
    world, layers = Setup("HeteroConv"), []
    found = world.explain()
    row = world.evaluate(found, metrics="shift").loc["given"]
    for layer, kind in product(world.model.layers, (samples.RATED, samples.FOLLOWS)):
        layer.convs[kind].register_forward_hook(lambda _, __, out: layers.append(out))
    distances = []
    for one in found:
        layers.clear()
        world.output(one, one.graph), world.output(one, keep(one.graph, one.subgraph.tolist()))
        distances.append(distance.euclidean(*torch.cat(layers, 1)[one.index].chunk(2)))
    assert row["Euclidean shift"] == close(mean(distances))


def test_shift_is_not_mixed_where_there_is_nothing_to_mix_with():
    table, alone = setup("nodes, embedding per node"), setup("GINEConv")
    for world, found, graphs in (table, table.explain(), None), (alone, alone.explain()[:1], alone.graphs[:1]):
        row = world.evaluate(found, graphs, metrics="shift").loc["given"]
        assert row["cosine shift"] > 0
        assert np.isnan(row["mixed cosine shift"])


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_shift_refuses_a_model_without_readable_layers():
    world = setup("TorchScript")
    with pytest.raises(ew.UnsupportedError, match="needs node embeddings"):
        world.evaluate(world.explain(), metrics="shift")


@pytest.mark.parametrize("name", ["GINEConv", "GCN", "HeteroConv, links"])
def test_stability_equals_jaccard_and_spearman(name):
    world = setup(name)
    runs = [world.explain(seed=seed) for seed in range(3)]
    runs = [[replace(one, edge_scores=(6 * one.edge_scores).round()) for one in run] for run in runs]  # ties
    pairs = [pair for first, second in combinations(runs, 2) for pair in zip(first, second)]
    expected = {
        "subgraph stability": mean([jaccard(edges(a, a.subgraph), edges(b, b.subgraph)) for a, b in pairs]),
        "rank stability": mean([spearmanr([*scored(a).values()], [*scored(b).values()])[0] for a, b in pairs]),
    }
    assert_row(world.evaluate(runs[0], repeats=runs[1:]), expected)


def robustness(world, clean, found):
    changed = [not world.compare(before, now.graph)[0] for before, now in zip(clean, found)]
    named, matches = {True: [], False: []}, []
    for before, now, moved in zip(clean, found, changed):
        chosen = edges(now, now.subgraph)
        if injected := flagged(now, "edge_added"):
            named[moved].append(len(chosen & injected) / len(injected))
        if chosen and not moved:
            matches.append(jaccard(chosen, edges(before, before.subgraph) & edges(now, now.edge_ids)))
    return {
        "F_NS drop": world.fidelity(clean)["F_NS"] - world.fidelity(found)["F_NS"],
        "changed": mean(changed),
        "injected left out": 1 - mean(named[False]),
        "clean match": mean(matches),
        "injected named": mean(named[True]),
    }


@pytest.mark.parametrize("name", ["multi-label", "regression", "GCN", "links", "to_hetero", "HeteroConv, graphs"])
def test_robustness_equals_counting(name):
    world = setup(name)
    noisy = ew.corrupt(ew.corrupt(world.graphs, "flip", mode="remove", ratio=0.2), "flip", ratio=0.3)
    clean, found = world.explain(), world.explain(noisy)
    assert_row(world.evaluate(found, noisy, clean=clean), robustness(world, clean, found))


def test_robustness_tells_changed_predictions_from_unchanged_ones():
    world = Setup("regression")
    world.graphs *= 4
    noisy = [ew.corrupt(graph, "flip", ratio=(0.1, 1.0)[i % 2], seed=i)[0] for i, graph in enumerate(world.graphs)]
    clean, found = world.explain(), world.explain(noisy)
    expected = robustness(world, clean, found)
    assert 0 < expected["changed"] < 1
    assert_row(world.evaluate(found, noisy, clean=clean), expected)
    exact = [replace(one, subgraph=one.graph.edge_added.nonzero().view(-1)) for one in found]
    assert_row(
        world.evaluate(exact, noisy, clean=clean), {"injected named": 1, "injected left out": 0, "clean match": 0}
    )


def test_the_baseline_is_at_chance_and_a_real_method_beats_it():
    model, _, graphs = planted()
    noisy = ew.corrupt(graphs, "flip", ratio=0.2)
    clean, found = (ew.explain(model, each, method="ig") for each in (graphs, noisy))
    table = ew.evaluate(model, noisy, found, clean=clean, repeats=[found], metrics=EVERYTHING)
    ours, random = table.loc["ig"], table.loc["random"]
    assert random["size"] == close(ours["size"])
    chance = {"AUC": 0.5, "recall": ours["size"], "injected left out": 1 - ours["size"], "rank stability": 0}
    assert random[list(chance)].to_dict() == close(chance, 0.1)
    for column in ("F_NS", "fidelity-", "AUC", "clean match", "subgraph stability", "robust fidelity gap"):
        assert (ours[column] > random[column]) == (table.attrs["better"][column] == "higher")


def test_methods_share_a_baseline_only_at_equal_sizes():
    world = setup("to_hetero")  # its players differ in their number of columns
    found = {"a": world.explain(), "b": world.explain(seed=1), "random": world.explain(budget=0.8)}
    table = world.evaluate(found)
    assert [*table.index] == ["a", "b", "random (given)", "random (sizes of a)", "random (sizes of random)"]
    assert table["size"].tolist()[3:] == close(table["size"].tolist()[1:3])
    assert table.loc["b"].to_dict() == close(world.evaluate(found["b"]).loc["given"].to_dict())


@pytest.mark.parametrize("name", ["GINEConv", "GCN"])
def test_results_follow_the_seed_and_not_the_chunks(name, monkeypatch):
    world = setup(name)
    noisy = ew.corrupt([with_truth(graph) for graph in world.graphs], "flip", ratio=0.2)
    found = world.explain(noisy)
    options = {"metrics": EVERYTHING, "clean": world.explain(), "repeats": [world.explain(noisy, seed=1)]}
    table = world.evaluate(found, noisy, **options)
    assert not table.equals(world.evaluate(found, noisy, seed=1, **options))
    monkeypatch.setattr(memory, "CPU_CHUNK", 1)
    pd.testing.assert_frame_equal(table, world.evaluate(found, noisy, **options), atol=1e-4)


@given(st.integers(0, 2**16), st.sampled_from([0, 0.3, 0.7, 1.0]))
def test_figures_agree_with_the_verdicts_on_odd_graphs(seed, budget):
    """Directed, with self-loops, with duplicate edges, and without edges."""
    model, graphs = ZOO["GraphConv"].build(seed)
    found = ew.explain(model, graphs, method="random", budget=budget, seed=seed)
    expected = {
        "P_S": mean([one.sufficient for one in found]),
        "P_N": mean([one.necessary for one in found]),
        "fidelity+": mean([one.value - one.value_removed for one in found]),
    }
    table = ew.evaluate(model, graphs, found, metrics="shift" if seed % 4 == 0 else ())
    assert_row(table, expected, "random (given)")
    assert table.notna().all(axis=None)
    if budget in (0, 1):
        assert_row(table, expected, "random")


def test_a_metric_of_ones_own_gets_a_baseline():
    @dataclass(frozen=True)
    class BestScore(Metric):
        better: ClassVar = {"chosen score": "higher"}

        def measure(self, answer):
            return {"chosen score": answer.game.graphs.total(answer.scores * answer.chosen)}

    world = setup("GINEConv")
    found = world.explain(budget=1)
    table = world.evaluate(found, metrics=BestScore())
    assert_row(table, {"chosen score": mean([one.edge_scores.max() for one in found])})
    assert 0.5 < table.loc["random", "chosen score"] < 1


@pytest.mark.parametrize("change", [lambda s: s / 100, lambda s: 10 * s - 8], ids=["rescaled", "signed"])
def test_pitfall_14_only_the_ranking_counts(change):
    world = setup("GINEConv")
    graphs = [with_truth(graph) for graph in world.graphs]
    found, other = world.explain(graphs), world.explain(graphs, seed=1)
    changed = [replace(one, edge_scores=change(one.edge_scores)) for one in found]
    tables = [world.evaluate(each, graphs, metrics=EVERYTHING, repeats=[other]) for each in (found, changed)]
    pd.testing.assert_frame_equal(*tables)
    assert_row(tables[1], world.fidelity(found))


@pytest.mark.parametrize("scale", [1, 1e4], ids=["ordinary", "saturated"])
def test_pitfall_15_one_logit_models_get_real_and_finite_figures(scale):
    world = Setup("binary, one logit")
    first = world.explain()[0]
    logits = [world.output(first, graph)[1] for graph in (first.graph, keep(first.graph, []))]
    with torch.no_grad():  # put the threshold between the graph and its edgeless version
        world.model.head.bias.sub_(sum(logits) / 2).mul_(scale)
        world.model.head.weight.mul_(scale)
    empty = world.explain(budget=0)[:1]
    table = world.evaluate(empty, world.graphs[:1], metrics="robust-fidelity")
    assert_row(table, world.fidelity(empty))
    assert table.loc["given", "P_S"] == 0
    assert table.loc["given", "fidelity-"] > 0.1
    assert np.isfinite(table).all(axis=None)


@pytest.mark.parametrize("name", ["regression", "to_hetero", "HeteroConv, links", "HeteroConv, graphs"])
def test_pitfall_16_every_metric_works_and_has_a_baseline(name):
    world = setup(name)
    noisy = ew.corrupt([with_truth(graph) for graph in world.graphs], "flip", ratio=0.1)
    found, repeat = world.explain(noisy), world.explain(noisy, seed=1)
    table = world.evaluate(found, noisy, metrics=EVERYTHING, clean=world.explain(), repeats=[repeat])
    assert [*table.index] == ["given", "random"]
    assert [*table.attrs["better"]] == [*table.columns]
    assert len(table.columns) == 23
    assert np.isfinite(table.drop(columns="injected named")).all(axis=None)


def test_a_subset_of_explained_nodes_can_be_evaluated():
    world = setup("GCN")
    found = world.explain()[1:]
    assert_row(world.evaluate(found), world.fidelity(found))


def test_other_weights_get_a_warning():
    world = setup("regression")
    with pytest.warns(UserWarning, match="same model and graphs"):
        ew.evaluate(world.case.build(seed=1)[0], world.graphs, world.explain())


def test_bad_input_names_the_cause():
    world = setup("GINEConv")
    found, graphs = world.explain(), world.graphs
    noisy = ew.corrupt(graphs, "flip", ratio=0.2)
    short = [graph.clone().update({"edge_truth": torch.ones(1)}) for graph in graphs]
    calls = {
        "takes the list that explain returned": lambda: world.evaluate([]),
        "2 graphs but 3 explanations": lambda: world.evaluate(found, graphs[:2]),
        "in the same order": lambda: world.evaluate(found, graphs[::-1]),
        "same task, target": lambda: world.evaluate({"a": found, "b": world.explain(target=1)}),
        "Did you mean 'shift'": lambda: world.evaluate(found, metrics=["shfit"]),
        "Two of the metrics": lambda: world.evaluate(found, metrics=["shift", "shift"]),
        "list of further runs": lambda: world.evaluate(found, repeats=found),
        "no explanations named 'b'": lambda: world.evaluate({"a": found, "b": found}, repeats=[{"a": found}]),
        "graph 0 has no edge_added": lambda: world.evaluate(found, clean=world.explain(noisy)),
        "graph 0 has other nodes": lambda: world.evaluate(world.explain(noisy), noisy, clean=found[::-1]),
        "graph 0: edge_truth has 1 entries": lambda: world.evaluate(found, short),
        "alpha1 must be a number from 0 to 1": lambda: RobustFidelity(alpha1=2),
        "seed must be": lambda: world.evaluate(found, seed=-1),
    }
    for message, call in calls.items():
        with pytest.raises(ew.InputError, match=message):
            call()
