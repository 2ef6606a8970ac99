"""V-InfoR, PGExplainer and Mixup: their parts against the papers' formulas, and their stored form."""

import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from support import planted, quick, same_results
from torch.distributions import Bernoulli, kl_divergence
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_dense_adj

import edgewise as ew
from edgewise.conformance import ZOO
from edgewise.core import Problem, Question
from edgewise.graph import Noise
from edgewise.parts.gates import Concrete
from edgewise.parts.objectives import Bottleneck


def game_of(model, graphs):
    return next(Problem(model, graphs, Question()).games())[1]


def test_the_bottleneck_is_the_divergence_from_the_prior():
    model, _, graphs = planted()
    union = game_of(model, graphs[:1]).graphs
    logits = torch.linspace(-8, 8, len(union.leader))
    expected = 0.5 * kl_divergence(Bernoulli(logits=logits), Bernoulli(0.3)).sum()
    torch.testing.assert_close(Bottleneck(0.5, 0.3)(logits, union)[0], expected)


def test_a_cold_concrete_sample_is_a_bernoulli_sample():
    draws = Concrete(0.01, 0.01, 1)(torch.tensor(0.2).logit().expand(20_000), Noise(torch.arange(20_000)), 0)
    assert float(draws.mean()) == pytest.approx(0.2, abs=0.01)
    assert ((draws < 0.01) | (draws > 0.99)).float().mean() > 0.97


def test_the_encoder_is_a_gcn_and_learns_to_reconstruct_edges():
    model, train, graphs = planted()
    scorer, game = ew.VInfoR(steps=1, warmup=80).fit(model, train).fitted.scorer, game_of(model, graphs[-1:])
    index, weight = gcn_norm(graphs[-1].edge_index)
    smooth, hidden = to_dense_adj(index, edge_attr=weight)[0], scorer.first(game.node_features, graphs[-1].num_nodes)
    hidden = (smooth @ (smooth @ hidden + scorer.biases[0]).relu() @ scorer.second + scorer.biases[1]).relu()
    mean = scorer.encode(game)[0]
    torch.testing.assert_close(mean, (smooth @ hidden @ scorer.third + scorer.biases[2])[:, :16], atol=1e-5, rtol=1e-4)
    decoded = (mean @ mean.T).sigmoid()
    assert decoded[smooth > 0].mean() > decoded[smooth == 0].mean() + 0.1


def test_a_strong_bottleneck_pulls_every_edge_to_the_prior():
    model, _, graphs = planted()
    found = ew.explain(model, graphs, method=ew.VInfoR(beta=100, pi=0.2, steps=150, warmup=0))
    assert (torch.cat([one.edge_scores for one in found]) - 0.2).abs().max() < 0.05


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"vae": False}, "vinfor-no-vae"),
        ({"gib": False}, "vinfor-no-gib"),
        ({"vae": False, "gib": False}, "vinfor-no-vae-gib"),
        ({"mixup": True}, "mixup-vinfor"),
        ({"mixup": ew.Mixup(overlay=True)}, "mixup-vinfor"),
    ],
)
def test_ablations_and_mixed_forms_find_the_motif(settings, name):
    model, train, graphs = planted()
    found = ew.explain(model, graphs, method=ew.VInfoR(steps=100, batch_edges=1024, **settings), background=train)
    assert ew.evaluate(model, graphs, found).AUC[name] > 0.8


def test_vinfor_learns_through_deletion_alone():
    model, train, graphs = planted()

    def forward(model, data):
        return model(data.x, torch.from_numpy(data.edge_index.numpy().copy()), data.edge_attr, data.batch)

    found = ew.explain(model, graphs, method=ew.VInfoR(steps=150, batch_edges=1024), background=train, forward=forward)
    assert found[0].path == "deletion"
    assert ew.evaluate(model, graphs, found).AUC["vinfor"] > 0.8


@torch.no_grad()
def test_mixup_shows_the_model_one_explanation_and_the_partners_remainder():
    model, _, (own, partner, *_) = planted()
    game = game_of(model, [own, partner])
    keep = game.graphs.player_noise(0).uniform() < 0.5
    first, second = keep[game.graphs.player].split([own.num_edges, partner.num_edges])
    parts = own.edge_subgraph(first), partner.edge_subgraph(~second)
    edge_index = torch.cat([parts[0].edge_index, parts[1].edge_index + own.num_nodes], 1)
    logits = model(torch.cat([own.x, partner.x]), edge_index, torch.cat([part.edge_attr for part in parts]))
    view = ew.Mixup(cross_edges=0, dropout=0).view(game, 1, game.graphs.noise(0))
    torch.testing.assert_close(view.loss(keep.float(), 0)[0], -logits.log_softmax(1)[0, 1], atol=1e-4, rtol=1e-4)


LEARNED = [name for name, make in ew.METHODS.items() if hasattr(make(), "save")]


@pytest.mark.parametrize("name", LEARNED)
@pytest.mark.parametrize("case", ["GINEConv", "GCN"])
def test_a_saved_method_loads_whole(name, case, tmp_path):
    (model, graphs), options = ZOO[case].build(), ZOO[case].options
    try:
        method = quick(name).fit(model, graphs, **options)
    except ew.UnsupportedError:
        pytest.skip("not for this level")
    method.save(tmp_path / "new folder" / "method.safetensors")
    loaded = ew.load_method(tmp_path / "new folder" / "method.safetensors")
    assert loaded == method
    assert same_results(*(ew.explain(model, graphs, method=each, **options) for each in (method, loaded)))


def test_fitting_first_equals_passing_the_background_and_explain_fits_only_a_copy():
    model, train, graphs = planted()
    method = quick("vinfor")
    expected = ew.explain(model, graphs, method=method, background=train)
    assert method.fitted is None
    assert same_results(expected, ew.explain(model, graphs, method=replace(method).fit(model, train)))


def test_a_method_fitted_for_another_model_is_refused():
    model, graphs = ZOO["GCNConv"].build()
    method = quick("pgexplainer").fit(model, graphs)
    with pytest.raises(ew.InputError, match="other weights"):
        ew.explain(ZOO["GCNConv"].build(seed=1)[0], graphs, method=method)


def test_the_default_methods_fit_serves_any_model_and_question_and_is_not_overwritten(tmp_path):
    model, graphs = ZOO["GCNConv"].build()
    method, other = quick("edgewise").fit(model, graphs, target=0), ZOO["GCNConv"].build(seed=1)[0]
    ours, theirs = ew.explain(model, graphs, method=method, target=0), ew.explain(other, graphs, method=method)
    assert all(a.unusual_scores.equal(b.unusual_scores) for a, b in zip(ours, theirs, strict=True))
    method.save(tmp_path / "method")
    with pytest.raises(ew.InputError, match="already exists"):
        method.save(tmp_path / "method")


def test_files_that_are_not_ours_are_refused(tmp_path):
    path = tmp_path / "file"
    torch.save({"weight": torch.ones(1)}, path)
    with pytest.raises(ew.InputError, match="damaged"):
        ew.load_method(path)
    save_file({}, path, {"edgewise": json.dumps({"format": 99})})
    with pytest.raises(ew.InputError, match="newer edgewise"):
        ew.load_method(path)
    with pytest.raises(ew.InputError, match="not fitted"):
        ew.VInfoR().save(path)
