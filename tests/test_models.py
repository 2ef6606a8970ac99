import copy
import math

import pytest
import torch
from sklearn.metrics import accuracy_score, roc_auc_score, root_mean_squared_error
from torch import nn
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GCNConv, global_mean_pool

from edgewise import datasets
from edgewise.errors import InputError, ModelError
from edgewise.models import GCN, GIN, OGBGCN, LEConvNet, _training, score, train

NETWORKS = {
    "gin": lambda **settings: GIN(3, 2, **settings),
    "gine": lambda **settings: GIN(3, 2, 2, **settings),
    "leconv": lambda **settings: LEConvNet(3, 2, **settings),
    "gcn": lambda **settings: GCN(3, 2, **settings),
    "ogb": lambda **settings: OGBGCN(3, 2, 2, hidden=8, **settings),
}


def random_graphs(label=lambda mean: (mean[:1] > 0).long(), count=48):
    """Graphs labelled from their mean features. Some have one node, and some have no edge."""
    source = torch.Generator().manual_seed(0)
    graphs = []
    for number in range(count):
        nodes, edges = 1 + number % 5, number % 7
        x = torch.randn(1, 3, generator=source) + 0.1 * torch.randn(nodes, 3, generator=source)
        edge_index = torch.randint(nodes, (2, edges), generator=source)
        graphs.append(Data(x, edge_index, torch.rand(edges, 2, generator=source), label(x.mean(0))))
    return graphs


def run(model, graphs):
    batch = Batch.from_data_list(graphs)
    return model(batch.x, batch.edge_index, batch.edge_attr, batch.batch).detach()


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_graph_alone_gives_its_row_of_a_batch(name):
    model, graphs = NETWORKS[name]().eval(), random_graphs(count=8)
    alone = torch.cat([model(graph.x, graph.edge_index, graph.edge_attr) for graph in graphs])
    assert torch.allclose(alone, run(model, graphs), atol=1e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_seeds_repeat_and_leave_the_global_generator_alone(name):
    graphs, state = random_graphs(count=12), torch.get_rng_state()
    first, again, other = (train(NETWORKS[name](), graphs, epochs=2, batch_size=4, seed=s) for s in (1, 1, 2))
    assert same_weights(first, again) and not same_weights(first, other)
    assert not same_weights(NETWORKS[name](), NETWORKS[name](seed=1))
    assert torch.equal(state, torch.get_rng_state())
    assert not any(layer.training for layer in first.modules())


def test_ogb_gcn_layer_against_gcnconv():
    """Where every term is positive the ReLUs do nothing, and zero edge embeddings leave a plain GCN layer."""
    model, graph = OGBGCN(4, 2, 1, hidden=4, layers=1).eval(), datasets.ba_3motifs(1)[0]
    conv, oracle = model.convs[0], GCNConv(4, 4, bias=False)
    model.embed_nodes, oracle.lin = nn.Identity(), conv.linear
    for name, weight in conv.named_parameters():
        (nn.init.uniform_ if name.startswith("linear") else nn.init.zeros_)(weight)
    seen = []
    conv.register_forward_hook(lambda layer, inputs, output: seen.append(output))
    model(graph.x, graph.edge_index, torch.ones(graph.num_edges, 1))
    assert torch.allclose(seen[0], oracle(graph.x, graph.edge_index), atol=1e-5)


def test_masking_the_messages_of_ogb_gcn_equals_deletion():
    model, graph = NETWORKS["ogb"]().eval(), random_graphs()[13]
    keep = torch.arange(graph.num_edges) % 2 == 0
    deleted = run(model, [graph.edge_subgraph(keep)])
    set_masks(model, keep.float(), graph.edge_index, apply_sigmoid=False)
    assert torch.allclose(run(model, [graph]), deleted, atol=1e-6)


def test_ogb_presets_take_their_data_sets_features():
    edge_index = torch.tensor([[0, 1], [1, 0]])
    atoms, bonds = torch.tensor([[118, 4, 11, 11, 9, 5, 5, 1, 1]] * 2), torch.tensor([[4, 5, 1]] * 2)
    assert OGBGCN.molhiv(hidden=8)(atoms, edge_index, bonds).shape == (1, 1)
    assert OGBGCN.ppa(hidden=8)(torch.ones(2, 1), edge_index, torch.ones(2, 7)).shape == (1, 37)


def with_gaps(mean):
    return torch.where(mean[2] > 0.5, torch.tensor([math.nan, 0]), 0) + (mean[None, :2] > 0)


def mean_auc(y, outputs):
    known = ~y[:, 0].isnan()
    return (roc_auc_score(y[known, 0], outputs[known, 0]) + roc_auc_score(y[:, 1], outputs[:, 1])) / 2


@pytest.mark.parametrize(
    ("label", "outputs", "oracle", "perfect"),
    [
        (lambda mean: mean.argmax().view(1), 3, lambda y, outputs: accuracy_score(y, outputs.argmax(1)), 1),
        (lambda mean: (mean[:1] > 0).long(), 1, roc_auc_score, 1),
        (with_gaps, 2, mean_auc, 1),
        (lambda mean: mean[:1] / 2, 1, root_mean_squared_error, 0),
    ],
    ids=["multiclass", "binary", "multilabel", "regression"],
)
def test_each_task_is_learned_and_scored(label, outputs, oracle, perfect):
    graphs, model = random_graphs(label), GIN(3, outputs, 2)
    y = torch.cat([graph.y for graph in graphs])
    untrained = score(model, graphs, batch_size=7)
    assert model.training
    assert untrained == pytest.approx(oracle(y, run(model.eval(), graphs)), abs=1e-6)
    train(model, graphs, epochs=30, batch_size=24, lr=0.02)
    assert score(model, graphs) == pytest.approx(perfect, abs=0.1)


def test_lists_batches_and_datasets_train_alike():
    graphs, dataset = random_graphs(), InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    first, *others = (
        train(GIN(3, 2, 2), given, epochs=2, batch_size=10) for given in (graphs, dataset, Batch.from_data_list(graphs))
    )
    assert all(same_weights(first, other) for other in others)


@pytest.mark.parametrize(("outputs", "best"), [(2, max), (1, min)], ids=["accuracy", "rmse"])
def test_the_best_validation_epoch_is_kept(outputs, best, monkeypatch):
    def labelled(sign):
        return random_graphs(lambda mean: (sign * mean[:1] > 0).long() if outputs == 2 else sign * mean[:1])

    history, validate = [], _training._validate
    monkeypatch.setattr(_training, "_validate", lambda *args: history.append(validate(*args)) or history[-1])
    valid = labelled(-1)  # the opposite labels, so that training makes things worse
    model = train(LEConvNet(3, outputs), labelled(1), valid=valid, epochs=8)
    assert score(model, valid) == best(value for value, _ in history) != history[-1][0]


def test_node_training_reads_only_the_training_labels():
    graph = datasets.tree_cycles()
    graph.x = graph.x + torch.eye(10)[graph.y]
    lying = copy.copy(graph)
    lying.y = torch.where(graph.test_mask, 1 - graph.y, graph.y)
    model, other = (train(GCN(10, 2, level="node"), g, epochs=30, lr=0.05) for g in (graph, lying))
    assert same_weights(model, other)
    right = model(graph.x, graph.edge_index).argmax(1) == graph.y
    assert score(model, graph) == pytest.approx(right[graph.test_mask].float().mean())
    assert score(model, graph) > 0.85


def test_leconv_learns_ba_3motifs():
    training, test = datasets.split(datasets.ba_3motifs(400), (300, 100))
    assert score(train(LEConvNet(4, 3, hidden=32), training, epochs=30, batch_size=32, lr=0.01), test) > 0.9


def test_a_model_gets_only_the_inputs_it_names():
    class Plain(nn.Linear):
        def forward(self, x, edge_index, batch):
            return super().forward(global_mean_pool(x, batch)).squeeze(1)

    graphs = random_graphs()
    assert score(train(Plain(3, 1), graphs, epochs=40, lr=0.3), graphs) > 0.9


def test_the_progress_bar_shows_only_on_a_terminal(capfd, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for terminal, wanted, shown in [("0", True, False), ("1", False, False), ("1", True, True)]:
        monkeypatch.setenv("TTY_COMPATIBLE", terminal)
        train(GIN(3, 2), random_graphs(count=4), epochs=1, progress=wanted)
        out, err = capfd.readouterr()
        assert not out and ("Training" in err if shown else not err)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("x", torch.full((4, 3), math.nan), "Graph 3 has NaN"),
        ("x", torch.ones(4, 5), "Graph 3 differs"),
        ("edge_index", torch.tensor([[0, 1, 2], [1, 2, 4]]), "Graph 3 has 4 nodes"),
        ("y", None, "Graph 3 has no y"),
        ("y", torch.tensor([2]), "class from 0 to 1"),
    ],
)
def test_bad_graphs(key, value, message):
    graphs = random_graphs(count=5)
    setattr(graphs[3], key, value)
    with pytest.raises(InputError, match=message):
        train(GIN(3, 2, 2), graphs)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda graphs: train(GIN(3, 2), []), InputError, "no graphs"),
        (lambda graphs: train(GIN(3, 2), graphs[3]), InputError, "pass a list"),
        (lambda graphs: train(GIN(3, 2), graphs, epochs=0), InputError, "positive"),
        (lambda graphs: train(GIN(3, 2), graphs, task="regresion"), InputError, "Did you mean 'regression'"),
        (lambda graphs: train(GIN(3, 2), graphs, task="binary"), ModelError, "2 output"),
        (lambda graphs: train(GIN(3, 2), graphs, lr=1e30), ModelError, "lower lr"),
        (lambda graphs: train(GCN(3, 2, level="node"), graphs), ModelError, "node-level"),
        (lambda graphs: GCN(3, 2, level="edge"), InputError, "Unknown level"),
        (lambda graphs: GIN(3, 2, 2)(graphs[0].x, graphs[0].edge_index), InputError, "no edge_attr"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call(random_graphs(count=5))
