"""Every method on every model of the zoo: right against deletion, or clearly refused."""

from dataclasses import dataclass

import pytest
import torch
from support import quick

import edgewise as ew
from edgewise import conformance
from edgewise.methods import DEFAULT


@pytest.mark.parametrize("case", conformance.ZOO)
@pytest.mark.parametrize("name", ew.METHODS)
def test_right_or_refused(name, case):
    path = conformance.check(quick(name), conformance.ZOO[case])
    assert path != "refused" or name not in (DEFAULT, "vinfor", "random")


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
