"""A mask of zeros and ones must give what real deletion gives."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from support import NO_MASKS, game_of
from torch_geometric import nn as gnn

import edgewise as ew
from edgewise.conformance import ZOO, networks
from edgewise.graph import sums
from edgewise.masking import dense, prune, record


def coin(game, share, seed=0):
    return torch.rand(game.players, generator=torch.Generator().manual_seed(seed)) < share


@pytest.mark.parametrize("bags", [False, True], ids=["indexing", "bags"])
@pytest.mark.parametrize("name", sorted(ZOO.keys() - NO_MASKS))
def test_a_binary_mask_equals_deletion(name, bags, monkeypatch):
    monkeypatch.setattr(sums, "SMALLEST", 0 if bags else 2**60)
    monkeypatch.setattr(dense, "_SMALLEST", 0 if bags else 2**60)
    problem, game = game_of(*ZOO[name].build(), **ZOO[name].options)
    assert problem.probe_masks() is None
    for _ in ("as written", "replayed"):
        for share in (0.0, 0.3, 0.7, 1.0):
            keep = coin(game, share)
            torch.testing.assert_close(game(keep.float()), game(keep), atol=1e-5, rtol=1e-5)
        game.rehearse()


@pytest.mark.parametrize("name", sorted(NO_MASKS))
def test_the_probe_names_a_layer_that_masks_cannot_follow(name):
    problem, _ = game_of(*ZOO[name].build())
    assert any(word in problem.probe_masks() for word in ("SAGEConv", "MFConv", "Opaque", "EdgePooling", "TorchScript"))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv, mean", "GATv2Conv", "GINEConv", "ChebConv", "RGCNConv"])
@pytest.mark.parametrize("replayed", [False, True])
def test_mask_gradients_match_finite_differences(name, replayed, monkeypatch):
    monkeypatch.setattr(sums, "SMALLEST", 0)
    model, graphs = ZOO[name].build()
    _, game = game_of(model.double(), graphs[:2])
    mask = (0.15 + 0.7 * torch.rand(game.players, generator=torch.Generator().manual_seed(1))).double()
    soft = record(game, mask) if replayed else game
    assert torch.autograd.gradcheck(soft, mask.requires_grad_(), fast_mode=True)


@pytest.mark.parametrize("name", ["GINEConv", "GCNConv", "SAGEConv, mean"])
def test_fused_linear_layers_have_the_same_values_and_gradients(name, monkeypatch):
    monkeypatch.setattr(dense, "_SMALLEST", 0)
    _, game = game_of(*ZOO[name].build())
    mask = torch.rand(game.players, generator=torch.Generator().manual_seed(0)).requires_grad_()
    found, expected = record(game, mask)(mask), game(mask)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    gradients = (torch.autograd.grad(outputs.square().sum(), mask)[0] for outputs in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


ROWS = {
    "transposed": lambda: torch.randn(16, 101).T,
    "expanded": lambda: torch.randn(1, 16).expand(101, -1),
    "amid NaN": lambda: torch.cat([torch.randn(106, 16), torch.full((9, 16), torch.nan)])[5:106],
    "none": lambda: torch.randn(0, 16),
}


@pytest.mark.parametrize("rows", ROWS)
def test_a_fused_linear_layer_takes_any_layout(rows, monkeypatch):
    monkeypatch.setattr(dense, "_SMALLEST", 1)
    torch.manual_seed(0)
    inputs, weight, numbers = ROWS[rows](), torch.randn(16, 8).T, torch.randn(16)
    for bias in (numbers[::2], numbers[:1], None):
        torch.testing.assert_close(dense.Dense(weight, bias)(inputs), F.linear(inputs, weight, bias))


@pytest.mark.parametrize("name", ["GINEConv", "GCNConv", "GATv2Conv"])
def test_fast_sums_and_products_have_second_derivatives(name, monkeypatch):
    def curvature(smallest):
        monkeypatch.setattr(sums, "SMALLEST", smallest)
        monkeypatch.setattr(dense, "_SMALLEST", smallest)
        game = game_of(*ZOO[name].build())[1].rehearse()
        mask = torch.rand(game.players, generator=torch.Generator().manual_seed(0)).requires_grad_()
        slopes = torch.autograd.grad(game(mask).square().sum(), mask, create_graph=True)[0]
        return torch.autograd.grad(slopes.sum(), mask)[0]

    torch.testing.assert_close(curvature(0), curvature(2**60), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", [name for name, case in ZOO.items() if {"nodes", "links"} & case.options.keys()])
def test_a_pruned_replay_has_the_same_values_and_gradients(name):
    problem, game = game_of(*ZOO[name].build(), **ZOO[name].options)
    problem.probe_masks()
    mask = torch.rand(game.players, generator=torch.Generator().manual_seed(0)).requires_grad_()
    if (replay := record(game, mask)) is None:
        pytest.skip("this model is not replayed")
    found, expected = prune(replay)(mask), game(mask)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    gradients = (torch.autograd.grad(outputs.square().sum(), mask)[0] for outputs in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ["SAGEConv, mean", "SAGEConv, max", "GATConv, no self-loops"])
def test_a_faint_mask_acts_like_no_edges_and_not_like_all(name):
    _, game = game_of(*ZOO[name].build())
    faint, none = game(torch.full((game.players,), 1e-3)), game(coin(game, 0))
    assert (faint - none).abs().max() < 0.05 * (game.whole - none).abs().max()


def test_saturated_attention_survives_the_deletion_of_its_peak():
    model, graphs = ZOO["GATConv, no self-loops"].build()
    with torch.no_grad():
        for layer in model.layers:
            layer.att_src *= 500
    _, game = game_of(model, graphs)
    keep = coin(game, 0.5)
    torch.testing.assert_close(game(keep.float()), game(keep), atol=1e-4, rtol=0)


def test_a_layer_that_normalises_its_output_is_replayed():
    def unit(mask):
        return torch.nn.functional.normalize(mask, dim=0)  # passes out=None

    assert record(unit, torch.ones(2))(torch.tensor([3.0, 4.0])).tolist() == pytest.approx([0.6, 0.8])


def test_a_replay_is_refused_when_control_flow_depends_on_the_mask():
    assert record(lambda mask: mask * 2 if mask.sum() > 1 else mask, torch.ones(3)) is None
    assert record(lambda mask: mask[mask > 0.5].sum(), torch.ones(3)) is None
    replay = record(lambda mask: (mask * torch.arange(3).exp()).relu() + 1, torch.ones(3))
    assert torch.allclose(replay(torch.tensor([1.0, -1.0, 2.0])), torch.tensor([2, 1, 2 * 2.718282**2 + 1]))


@pytest.fixture
def opaque():
    yield ZOO["own layer through NumPy"].build()
    ew.register_mask_rule(networks.Opaque, None)


def test_a_registered_rule_opens_a_layer_to_gradient_methods(opaque):
    with pytest.raises(ew.UnsupportedError, match=r"layers\.0.*Opaque.*'vinfor'.*register_mask_rule"):
        ew.explain(*opaque, method="gnnexplainer")

    def rule(layer, mask_of, x, edge_index):
        return x.index_add(0, edge_index[1], x[edge_index[0]] * mask_of(edge_index)[:, None])

    ew.register_mask_rule(networks.Opaque, rule)
    assert ew.explain(*opaque, method=ew.GNNExplainer(steps=3))[0].path == "masks"


def test_a_wrong_rule_is_caught(opaque):
    ew.register_mask_rule(networks.Opaque, lambda layer, mask_of, x, edge_index: layer(x, edge_index))
    with pytest.raises(ew.UnsupportedError, match="Opaque"):
        ew.explain(*opaque, method="gnnexplainer")


@pytest.mark.parametrize("make", [gnn.GCN, gnn.GraphSAGE, gnn.GAT])
def test_messages_in_blocks_give_the_same_outputs(make, monkeypatch):
    from edgewise.masking import blocks

    monkeypatch.setattr(blocks, "_BLOCK", 16)
    _, (graph,) = ZOO["GCN"].build()
    model = make(6, 8, 2, 3).eval()
    with blocks.pass_messages_in_blocks(model):
        found = model(graph.x, graph.edge_index)
    torch.testing.assert_close(found, model(graph.x, graph.edge_index))


def test_a_game_and_its_replay_are_freed_without_the_cycle_collector():
    _, game = game_of(*ZOO["GCNConv"].build())
    gc.disable()
    try:
        outputs = game.rehearse()(torch.rand(game.players, requires_grad=True))
        references = weakref.ref(game), weakref.ref(outputs)
        del game, outputs
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
