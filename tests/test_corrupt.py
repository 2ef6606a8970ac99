"""`corrupt`, as a user calls it."""

import copy
import warnings
from collections import Counter
from itertools import permutations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import planted
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCN, global_add_pool
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise.conformance.samples import FOLLOWS, RATED, RATES
from edgewise.conformance.zoo import ZOO, batch_of_one

MODES = ["flip", "add", "remove", "rewire"]
ATTACKS = ["grabnel", "random-search"]
KINDS = ["flip", "features", *ATTACKS]
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:Sparse", "ignore:Unable to accurately", "ignore::DeprecationWarning"
)


class Stubborn(nn.Module):
    """Reacts to edges but never changes its class. `spy` sees each input."""

    def __init__(self, spy=lambda x, edge_index, batch: None):
        super().__init__()
        self.spy = spy

    def forward(self, x, edge_index, batch):
        self.spy(x, edge_index, batch)
        sums = global_add_pool(torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]]).sin(), batch)
        return torch.cat([sums[:, :1].tanh(), torch.full_like(sums[:, :1], 3)], 1)


def graph_of(edges, nodes, undirected=True):
    index = torch.tensor(edges, dtype=torch.long).view(-1, 2).T
    index = torch.cat([index, index.flip(0)], 1) if undirected else index
    return Data(x=torch.arange(nodes)[:, None].float(), edge_index=index)


def ring(nodes):
    return graph_of([(node, (node + 1) % nodes) for node in range(nodes)], nodes)


def complete(nodes):
    return graph_of([*permutations(range(nodes), 2)], nodes, undirected=False)


def columns(index):
    return Counter(map(tuple, index.T.tolist()))


def equal(first, second):
    ours, theirs = (
        [{k: v for k, v in store.items() if k != "smiles"} for graph in graphs for store in graph.stores]
        for graphs in (first, second)
    )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)


def toggled(before, after, undirected=True):
    """Check one relation's records against its edges, and return the pairs that came and went."""
    old, added, removed = map(
        columns, (before.edge_index, after.edge_index[:, after.edge_added], after.removed_edge_index)
    )
    assert columns(after.edge_index[:, ~after.edge_added]) + removed == old
    assert all(count == 1 and pair not in old for pair, count in added.items())
    assert all(old[pair] == count for pair, count in removed.items())
    if undirected:
        assert all(u != v and (v, u) in pairs for pairs in (added, removed) for u, v in pairs)
    return [{pair for pair in pairs if pair[0] < pair[1] or not undirected} for pairs in (added, removed)]


def check_mode(mode, added, removed, budget):
    assert len(added) + len(removed) <= budget
    assert not {"add": removed, "remove": added}.get(mode)
    if mode == "rewire":
        assert len(added) == len(removed)
        assert all(any({*new} & {*old} for old in removed) for new in added)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["flip", *ATTACKS])
def test_molecules_get_true_records_and_valid_edges(kind, mode):
    model, _, graphs = planted()
    results = ew.corrupt(graphs[:8], kind, ratio=0.3, model=model, mode=mode, queries_per_edit=10)
    for before, after in zip(graphs, results):
        budget, (added, removed) = round(0.3 * (before.num_edges // 2)), toggled(before, after)
        check_mode(mode, added, removed, budget)
        if kind == "flip":
            assert len(added) + len(removed) == budget - (budget % 2 if mode == "rewire" else 0)
        old, new = (
            dict(zip(map(tuple, g.edge_index.T.tolist()), zip(g.edge_attr.tolist(), g.edge_truth.tolist())))
            for g in (before, after)
        )
        for (u, v), (bond, truth) in new.items():
            assert bond == new[v, u][0] and bond in before.edge_attr.tolist()
            assert (bond, truth) == old.get((u, v), (bond, False))
    with torch.no_grad():
        clean, now = (
            model(b.x, b.edge_index, edge_attr=b.edge_attr, batch=b.batch).argmax(1)
            for b in map(Batch.from_data_list, (graphs[:8], results))
        )
    assert [graph.prediction_changed for graph in results] == (clean != now).tolist()


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=16),
    st.booleans(),
    st.sampled_from(MODES),
    st.sampled_from([0, 0.3, 1]),
)
@pytest.mark.parametrize("kind", ["flip", *ATTACKS])
def test_directions_loops_duplicates_and_no_edges(kind, edges, undirected, mode, ratio):
    before = graph_of(edges, 7, undirected)
    with warnings.catch_warnings(record=True, action="always") as said:
        after = ew.corrupt(before, kind, ratio=ratio, mode=mode, model=Stubborn(), queries_per_edit=6)[0]
    listed = columns(before.edge_index)
    symmetric = all(listed[v, u] == count for (u, v), count in listed.items())
    players = sum(count for (u, v), count in listed.items() if u <= v or not symmetric)
    added, removed = toggled(before, after, symmetric)
    check_mode(mode, added, removed, round(ratio * players))
    assert all(u != v for u, v in added | removed)
    assert bool(said) == (round(ratio * players) > (mode == "rewire") and not added | removed)
    assert after.queries <= 6 * round(ratio * players) and after.prediction_changed is False


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ATTACKS)
def test_the_model_sees_no_more_than_the_budgets_allow(kind, mode):
    graphs, seen = {size: ring(size) for size in (40, 60)}, []

    def spy(x, edge_index, batch):
        for number, size in enumerate(batch.bincount().tolist()):
            own = edge_index[:, batch[edge_index[0]] == number]
            seen.append((size, len(columns(x[own, 0].long()).keys() ^ columns(graphs[size].edge_index).keys()) // 2))

    ew.corrupt(graphs.values(), kind, ratio=0, mode=mode, model=Stubborn(spy))
    overhead, seen[:] = Counter(seen), []  # the probe, the clean prediction and the verdict
    results = ew.corrupt(graphs.values(), kind, ratio=0.1, mode=mode, model=Stubborn(spy), queries_per_edit=7)
    for size, result in zip(graphs, results):
        edits = [count for (graph, count) in (Counter(seen) - overhead).elements() if graph == size]
        assert len(edits) - 1 == result.queries == 7 * size // 10  # the verdict is now on an edited graph
        assert max(edits) == size // 10


def test_grabnel_beats_random_search_and_its_own_stages_without_a_surrogate():
    """The class turns when six edges join nodes of two rare kinds. Only learning finds enough of them."""

    class Counting(nn.Module):
        def forward(self, x, edge_index, batch):
            hits = (x[edge_index[0], 1] * x[edge_index[1], 2])[:, None]
            total = global_add_pool(torch.zeros_like(x[:, :1]).index_add(0, edge_index[1], hits), batch)
            return torch.cat([total, torch.full_like(total, 5.5)], 1)

    graphs = [ring(size) for size in range(60, 76)]
    for graph in graphs:
        kinds = torch.zeros(graph.num_nodes, dtype=torch.long)
        kinds[0:50:10], kinds[5:50:10] = 1, 2
        graph.x = torch.eye(3)[kinds]
    wins = [
        sum(graph.prediction_changed for graph in ew.corrupt(graphs, kind, ratio=0.1, model=Counting()))
        for kind in ("grabnel", ew.Grabnel(batch=40), "random-search")
    ]
    assert wins[0] >= 12 and max(wins[1:]) <= 4, wins


@pytest.mark.parametrize("kind", ATTACKS)
def test_an_attack_stops_when_it_succeeds(kind):
    def forward(model, data):
        degrees = global_add_pool(data.edge_index[0].bincount(minlength=data.num_nodes)[:, None] - 2.0, data.batch)
        return torch.cat([degrees, torch.ones_like(degrees)], 1)

    result = ew.corrupt(ring(30), kind, ratio=0.2, mode="add", model=Stubborn(), forward=forward)[0]
    assert result.prediction_changed and result.queries == 5
    assert result.edge_added.sum() == (2 if kind == "grabnel" else 12)


@pytest.mark.parametrize("kind", KINDS)
def test_results_follow_from_the_seed_and_the_graph_alone(kind):
    model, _, graphs = planted()

    def run(graphs, seed=0):
        return ew.corrupt(graphs, kind, ratio=0.2, model=model, queries_per_edit=15, seed=seed)

    together = run(graphs[:12])
    equal(together, run(graphs[11::-1])[::-1])
    equal(together[:3], [run(graph)[0] for graph in graphs[:3]])
    with pytest.raises(AssertionError):
        equal(together, run(graphs[:12], seed=1))


@pytest.mark.parametrize("kind", KINDS)
def test_the_inputs_the_model_and_the_random_state_stay_as_they_are(kind):
    model, graphs = ZOO["GINEConv"].build()
    model.train()
    before, weights, state = copy.deepcopy(graphs), copy.deepcopy(model.state_dict()), torch.get_rng_state()
    for result in ew.corrupt(graphs, kind, ratio=0.3, model=model, queries_per_edit=6):
        for _, value in result:
            if torch.is_tensor(value):
                value.zero_()
    equal(graphs, before)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert model.training and all(weight.requires_grad and weight.grad is None for weight in model.parameters())
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["flip", *ATTACKS])
def test_heterogeneous_edges_keep_their_types_and_reverses(kind, mode):
    model, graphs = ZOO["HeteroConv, graphs"].build()
    for before, after in zip(graphs, ew.corrupt(graphs, kind, ratio=0.5, mode=mode, model=model, queries_per_edit=7)):
        after.validate()
        assert columns(after[RATES].edge_index) == columns(after[RATED].edge_index.flip(0))
        changes = [toggled(before[relation], after[relation], False) for relation in (RATES, FOLLOWS)]
        added, removed = ({(number, *pair) for number in (0, 1) for pair in changes[number][side]} for side in (0, 1))
        check_mode(mode, added, removed, round(0.5 * (before[RATES].num_edges + before[FOLLOWS].num_edges)))
        assert added or removed


@pytest.mark.parametrize(
    "name", ["probabilities", "binary, one logit", "multi-label", "regression", "no node features", "edge weights"]
)
def test_every_kind_of_output_can_be_attacked(name):
    case = ZOO[name]
    model, graphs = case.build()
    options = {**case.options, **({"tolerance": 0.1} if name == "regression" else {})}
    decide = {
        "binary, one logit": lambda old, new: (old > 0) != (new > 0),
        "multi-label": lambda old, new: (old[2] > 0) != (new[2] > 0),
        "regression": lambda old, new: (old - new).abs() > 0.1,
    }.get(name, lambda old, new: old.argmax() != new.argmax())
    results = ew.corrupt(graphs, "grabnel", ratio=0.3, model=model, queries_per_edit=10, **options)
    for before, after in zip(graphs, results):
        outputs = (case.call(model, batch_of_one(graph)).flatten() for graph in (before, after))
        assert after.prediction_changed == bool(decide(*outputs))
        assert (after.queries > 0) == (before.num_edges > 0)


@pytest.mark.parametrize("kind", ATTACKS)
def test_a_nan_is_not_a_success(kind):
    def forward(model, data):
        edges = data.batch[data.edge_index[0]].bincount(minlength=data.num_graphs)[:, None]
        return model(data.x, data.edge_index, data.batch).masked_fill(edges > 20, torch.nan)

    result = ew.corrupt(ring(10), kind, ratio=0.2, mode="add", model=Stubborn(), forward=forward)[0]
    assert result.queries and not result.prediction_changed and not result.edge_added.any()


@pytest.mark.parametrize("mode", ["add", "rewire"])
@pytest.mark.parametrize("kind", ["flip", *ATTACKS])
def test_a_complete_graph_is_a_stated_no_op(kind, mode):
    with pytest.warns(UserWarning, match=f"1 graph.* graph 1: no pair is left to {mode}"):
        other, result = ew.corrupt([ring(9), complete(5)], kind, ratio=0.5, mode=mode, model=Stubborn())
    assert torch.equal(result.edge_index, complete(5).edge_index) and result.queries == 0
    assert other.edge_added.any()


def test_flips_use_up_the_last_pairs():
    graph = complete(12)
    assert ew.corrupt(graph, "flip", ratio=1)[0].num_edges == 0
    graph.edge_index = graph.edge_index[:, graph.edge_index.sum(0) > 2]
    assert columns(ew.corrupt(graph, "flip", ratio=1, mode="add")[0].edge_index) == columns(complete(12).edge_index)


def test_flips_are_uniform_over_pairs():
    graphs = [graph_of([(0, 1), (1, 2), (2, 3), (3, 4)], 5)]
    results = [ew.corrupt(graphs, "flip", ratio=0.75, seed=seed)[0] for seed in range(200)]
    counts = Counter(pair for result in results for pairs in toggled(graphs[0], result) for pair in pairs)
    assert len(counts) == 10 and all(35 < count < 85 for count in counts.values())  # 60 each, give or take 6.5


def test_edge_attributes_of_one_graph_and_lists_follow_their_edges():
    graph = ring(8)
    graph.edge_time, graph.edge_name = torch.arange(16), [*range(16)]
    result = ew.corrupt([ring(9), graph], "flip", ratio=0.5, mode="rewire")[1]
    assert result.edge_time.tolist() == result.edge_name and len(result.edge_name) == result.num_edges
    kept = ~result.edge_added
    assert torch.equal(graph.edge_index[:, result.edge_time[kept]], result.edge_index[:, kept])


def test_a_graph_without_features_keeps_its_nodes():
    assert ew.corrupt(Data(edge_index=ring(6).edge_index), "flip", ratio=1, mode="remove")[0].num_nodes == 6


@pytest.mark.parametrize("name", ["sparse adj_t", "dense adj_t"])
def test_adjacency_matrices(name):
    before = ZOO[name].build()[1][0]
    after = ew.corrupt(before, "flip", ratio=0.2, mode="rewire")[0]
    assert after.adj_t.layout == before.adj_t.layout and "edge_index" not in after
    old, new = (Data(edge_index=graph.adj_t.to_dense().nonzero().T.flip(0)) for graph in (before, after))
    new.edge_added, new.removed_edge_index = after.edge_added, after.removed_edge_index
    assert [len(pairs) for pairs in toggled(old, new)] == [round(0.2 * old.num_edges / 2) // 2] * 2


@pytest.mark.parametrize("name", ["GraphConv", "integer features", "HeteroConv, graphs"])
def test_feature_noise_gives_a_share_of_nodes_the_features_of_others(name):
    model, graphs = ZOO[name].build()
    for before, after in zip(graphs, ew.corrupt(graphs, "features", ratio=0.4, model=model)):
        assert sum(store.node_changed.sum() for store in after.node_stores) == round(0.4 * before.num_nodes)
        for old, new in zip(before.node_stores, after.node_stores):
            assert torch.equal((old.x != new.x).any(1), new.node_changed)
            assert all(row in old.x.tolist() for row in new.x.tolist())
        for old, new in zip(before.edge_stores, after.edge_stores):
            assert torch.equal(old.edge_index, new.edge_index) and not new.edge_added.any()


def test_feature_noise_on_equal_nodes_is_a_stated_no_op():
    graph = ring(5)
    graph.x = torch.ones(5, 2)
    with pytest.warns(UserWarning, match="graph 0: no node has"):
        assert not ew.corrupt(graph, "features", ratio=0.5)[0].node_changed.any()


def test_records_describe_the_last_corruption_only():
    first = ew.corrupt(ring(20), "features", ratio=0.5, model=Stubborn())
    second = ew.corrupt(ew.corrupt(first, "flip", ratio=0.5), "flip", ratio=0.1, mode="add")[0]
    assert second.edge_added.sum() == 2 * round(0.1 * (second.num_edges - second.edge_added.sum().item()) / 2)
    assert "prediction_changed" not in second and "node_changed" not in second


@pytest.mark.parametrize("name", ["GCN", "nodes, embedding per node", "to_hetero", "HeteroConv"])
def test_noise_ignores_a_node_level_model_and_attacks_refuse_it(name):
    model, graphs = ZOO[name].build()
    equal(ew.corrupt(graphs, "flip", ratio=0.2, model=model), ew.corrupt(graphs, "flip", ratio=0.2))
    with pytest.raises(ew.UnsupportedError, match="per node"):
        ew.corrupt(graphs, "grabnel", ratio=0.2, model=model)


def test_a_number_per_node_is_not_taken_for_a_number_per_class():
    def verdict(model, forward):
        return "prediction_changed" in ew.corrupt([ring(2), ring(5)], "flip", ratio=0, model=model, forward=forward)[0]

    assert not verdict(GCN(1, 4, 1, 1), lambda model, data: model(data.x, data.edge_index).squeeze())
    assert verdict(Stubborn(), lambda model, data: model(data.x, data.edge_index, data.batch).squeeze())
    assert verdict(Stubborn(), lambda model, data: (model(data.x, data.edge_index, data.batch), data.x))


def test_a_model_that_cannot_run_is_named():
    model = ZOO["GraphConv"].build()[0]
    with pytest.warns(UserWarning, match="(?s)prediction_changed is left out.* feature widths"):
        assert "prediction_changed" not in ew.corrupt(ring(9), "flip", ratio=0.2, model=model)[0]
    with pytest.raises(ew.ModelError, match="graph 0: The model failed"):
        ew.corrupt(ring(9), "grabnel", ratio=0.2, model=model)


class Largest(TorchDispatchMode):
    """The size of the largest tensor that is made, and the number of operations."""

    size = operations = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.size, self.operations = (
            max(self.size, result.numel() if torch.is_tensor(result) else 0),
            self.operations + 1,
        )
        return result


def test_flipping_a_large_graph_takes_linear_memory_and_no_loop_over_edges():
    index = to_undirected(torch.randint(50_000, (2, 170_000), generator=torch.Generator().manual_seed(0)))
    graph = Data(x=torch.ones(50_000, 1), edge_index=index)
    with Largest() as largest:
        result = ew.corrupt(graph, "flip", ratio=0.2)[0]
    assert largest.size < 4 * graph.num_edges and largest.operations < 3_000
    assert result.edge_added.sum() + result.removed_edge_index.size(1) == 2 * round(
        0.2 * (index[0] <= index[1]).sum().item()
    )
    with pytest.raises(ew.UnsupportedError, match=r"graph 0 would take up to .* the limit is 20,000"):
        ew.corrupt(graph, "grabnel", ratio=0.1, model=Stubborn())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"ratio": ratio}, "ratio must be") for ratio in (-0.1, 1.5, float("nan"), "0.1", None, True)),
        ({"kind": "grabnell"}, "Did you mean 'grabnel'"),
        ({"kind": "grabnel"}, "pass model="),
        ({"mode": "rewrie"}, "Did you mean 'rewire'"),
        ({"kind": "features", "mode": "add"}, "mode is for edges"),
        ({"queries_per_edit": 0}, "queries_per_edit must be"),
        ({"seed": 0.5}, "seed"),
        ({"model": Stubborn(), "target": 1}, "untargeted"),
        ({"graphs": [ring(3), graph_of([(0, 5)], 3)]}, "graph 1: edge_index is out of range"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ew.InputError, match=message):
        ew.corrupt(**{"graphs": ring(5), "kind": "flip", "ratio": 0.2, **options})


@pytest.mark.parametrize("settings", [{"batch": 0}, {"population": 9}, {"generations": -1}, {"iterations": 1.5}])
def test_bad_settings(settings):
    with pytest.raises(ew.InputError, match=next(iter(settings))):
        ew.Grabnel(**settings)


def test_batches_and_empty_lists():
    graphs = [ring(8), ring(9)]
    equal(ew.corrupt(Batch.from_data_list(graphs), "flip", ratio=0.3), ew.corrupt(graphs, "flip", ratio=0.3))
    assert ew.corrupt([], "flip", ratio=0.3) == []
