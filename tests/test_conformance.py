"""Every method on the models of the zoo: right against deletion, or clearly refused."""

import os
from dataclasses import dataclass, replace

import pytest
import torch
from support import NO_MASKS, quick

import edgewise as ew
from edgewise import conformance
from edgewise.methods import DEFAULT

NO_MIXING = {"nodes, graph-wide LayerNorm", "nodes, embedding per node", "HANConv"}


CORE = {
    "GCN",
    "GraphSAGE",
    "GIN",
    "GAT",
    "PNA",
    "EdgeCNN",
    "AttentiveFP",
    "GCNConv",
    "ChebConv",
    "GINEConv",
    "RGCNConv",
}
CORE |= {"SAGEConv, max", "TransformerConv", "sorted edges", "no node features", "integer features", "float64"}
CORE |= {"sparse adj_t", "dict output", "probabilities", "binary, one logit", "multi-label", "regression", "links"}
CORE |= {"HeteroConv, links", "MFConv", "own layer through NumPy", "TorchScript", "nodes, embedding per node", "APPNP"}
EVERYTHING = os.environ.get("WHOLE_ZOO")  # takes several minutes more


@pytest.mark.parametrize(
    ("name", "case"),
    [(name, case) for name in ew.METHODS for case in conformance.ZOO if EVERYTHING or name == DEFAULT or case in CORE],
)
def test_right_or_refused_as_the_docs_say(name, case):
    method, search = quick(name), {"search": ew.Search(rounds=2)} if name == DEFAULT else {}
    path = conformance.check(method, replace(conformance.ZOO[case], options=conformance.ZOO[case].options | search))
    refused = (method.needs_gradients and case in NO_MASKS) or (name.startswith("mixup") and case in NO_MIXING)
    assert (path == "refused") == refused


def test_an_outside_method_can_pass_and_can_fail():
    @dataclass(frozen=True, kw_only=True)
    class Occlusion(ew.Method):
        def score(self, game, context):
            everyone = torch.arange(game.players)
            without = torch.stack([game.aim.margin(game(everyone != player)) for player in everyone])
            return -without[everyone, game.graphs.player_batch]

    class Careless(ew.Method):
        def score(self, game, context):
            return torch.linspace(0, 1, game.players)

    assert conformance.run(Occlusion(), ["GCNConv", "links"]).tolist() == ["deletion", "deletion"]
    assert "chunk size" in conformance.run(Careless(), ["GCNConv"])["GCNConv"]
