import copy

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.explain.algorithm.utils import set_masks

from edgewise import datasets
from edgewise.conformance.networks import HIDDEN, Opaque
from edgewise.errors import InputError, UnsupportedError
from edgewise.models import GCN, GIN, MATE, _mate, score, train

QUICK = MATE(mask_steps=3, adapt_steps=1, masks_at_once=4)


def paths(label=lambda mean: (mean[:1] > 0).long()):
    """Labelled from their mean features. Some have no edge."""
    source = torch.Generator().manual_seed(0)
    xs = [torch.randn(1, 3, generator=source).repeat(1 + number % 4, 1) for number in range(32)]
    return [Data(x, torch.arange(1, len(x)) - torch.tensor([[1], [0]]), y=label(x[0])) for x in xs]


def weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def test_a_step_equals_the_same_steps_on_pygs_masks():
    graph = datasets.nci(count=4)[0]
    graph = graph.edge_subgraph(graph.edge_index[0] < graph.edge_index[1])  # directed, so a mask per column
    model, mate = GIN(13, 2, hidden=8).eval(), MATE(mask_steps=5, adapt_lr=0.01, masks_at_once=1)
    expected, before = copy.deepcopy(model), weights(model)
    _mate.Adapter(mate, model, [graph], None, "multiclass", 2).step(pace=1.0)

    wanted = expected(graph.x, graph.edge_index).argmax(1)
    logits = torch.zeros(graph.num_edges, requires_grad=True)
    for fitted, lr, steps in (([logits], mate.mask_lr, 5), (expected.parameters(), 0.01, mate.adapt_steps)):
        optimiser = torch.optim.Adam(fitted, lr)
        for _ in range(steps):
            set_masks(expected, logits, graph.edge_index)
            entropy = torch.distributions.Bernoulli(logits=logits).entropy().mean()
            loss = cross_entropy(expected(graph.x, graph.edge_index), wanted)
            optimiser.zero_grad()
            (loss + mate.size_weight * logits.sigmoid().sum() + mate.entropy_weight * entropy).backward()
            optimiser.step()
    assert torch.allclose(weights(model), weights(expected), atol=1e-3)
    assert (weights(model) - before).abs().max() > 0.02


def test_it_learns_repeats_and_leaves_the_global_generator_alone():
    graphs, state = paths(), torch.get_rng_state()
    options = {"epochs": 25, "lr": 0.03, "batch_size": 16}
    first, again, plain = (train(GIN(3, 2, hidden=8), graphs, mate=m, **options) for m in (QUICK, QUICK, False))
    assert torch.equal(weights(first), weights(again)) and not torch.equal(weights(first), weights(plain))
    assert score(first, graphs) > 0.85
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("label", "outputs"), [(lambda x: (x[:1] > 0).float(), 1), (lambda x: (x > 0).float(), 3), (lambda x: x[:1], 1)]
)
def test_other_tasks_train_and_frozen_weights_stay(label, outputs):
    model = GIN(3, outputs, hidden=8)
    frozen, head = weights(model.embed_nodes.requires_grad_(False)), weights(model.head)
    train(model, paths(label), epochs=3, mate=QUICK)
    assert torch.equal(weights(model.embed_nodes), frozen)
    assert weights(model).isfinite().all() and not torch.equal(weights(model.head), head)


def test_only_training_nodes_are_explained(monkeypatch):
    graph, seen, games = datasets.tree_cycles(), [], _mate.Problem.games

    def watched(problem, ids):
        seen.extend(map(problem.place, ids))
        return games(problem, ids)

    monkeypatch.setattr(_mate.Problem, "games", watched)
    train(GCN(10, 2, level="node"), graph, epochs=20, mate=QUICK)
    assert len(seen) == 20 and graph.train_mask[seen].all()


def test_refusals():
    class Hidden(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.conv, self.last = torch.nn.Linear(10, HIDDEN), Opaque(), torch.nn.Linear(HIDDEN, 2)

        def forward(self, x, edge_index):
            return self.last(self.conv(self.first(x), edge_index))

    with pytest.raises(UnsupportedError, match="MATE needs gradients"):
        train(Hidden(), datasets.tree_cycles(), epochs=3, mate=True)
    with pytest.raises(UnsupportedError, match="predicts 3"):
        train(GIN(3, 3), paths(lambda x: x), mate=True)
    with pytest.raises(InputError, match="mate must be"):
        train(GIN(3, 2), paths(), mate="yes")
    with pytest.raises(InputError, match="adapt_steps"):
        MATE(adapt_steps=0)
