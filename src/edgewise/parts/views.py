"""How the model is shown a mask during training: on the instance alone, or mixed with a partner."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.errors import InputError, UnsupportedError
from edgewise.graph import Crops, Noise
from edgewise.graph.mixing import Mixture, overlaid, side_by_side
from edgewise.parts import settings
from edgewise.parts.method import Context


class View:
    """The instances of `game` as they are."""

    def __init__(self, game: Game) -> None:
        self.game = game

    def rehearse(self) -> Self:
        self.game.rehearse()
        return self

    def loss(self, mask: Tensor, step: int) -> Tensor:
        """For each instance, how far the masked model is from the explained prediction."""
        return self.game.aim.loss(self.game(mask))

    def credit(self, losses: Tensor) -> Tensor:
        """For each instance, the sum of the losses that its mask has a part in."""
        return losses


@dataclass(frozen=True, kw_only=True)
class Mixup:
    """MixupExplainer (Zhang, Luo and Wei, KDD 2023), as a setting of any method that trains a mask.

    A masked graph is smaller than anything that the model was trained on. So score the mask of a graph a on
    a full-sized graph: its explanation plus the non-explanation of a random partner b (Algorithm 1),

        A_mix = [[A_a, A_c], [A_c^T, A_b]]        M_mix = [[M_a, M_c], [M_c^T, A_b - M_b]]

    where A_c holds `cross_edges` random edges. Both graphs' masks are trained, each in its own view.

    Departures from the authors' code: the weights M_c are random and not learned, a cross edge copies the
    type and features of an existing edge, and the penalty applies once, to the unmixed mask.
    """

    cross_edges: int = 5
    dropout: float = 0.1
    """The chance that an edge of the partner is left out of a step."""
    overlay: bool = False
    """Lay the partner's edges over the graph's own nodes, as the authors' code does for graph tasks. The
    result then depends on how nodes are numbered."""

    def __post_init__(self) -> None:
        settings.counts(self, "cross_edges", least=0)
        settings.shares(self, "dropout", zero=True)

    def check(self, context: Context) -> None:
        """Refuse what cannot be mixed."""
        problem = context.problem
        if self.overlay and (problem.level.name != "graph" or problem.graphs.schema.heterogeneous):
            raise InputError("Mixup(overlay=True) is for homogeneous graph-level tasks only.")
        if isinstance(crops := problem.instances, Crops) and crops.intact:
            raise UnsupportedError(
                "Mixup joins two neighbourhoods into a new graph, but this model needs all nodes of its own "
                "graph: it has an embedding per node, or a layer that sees the whole graph. Use the default "
                "method, or any without Mixup."
            )

    def view(self, game: Game, shift: int, noise: Noise) -> View:
        """Instance i of the game mixed with instance i + shift."""
        partner = (torch.arange(len(game), device=game.graphs.device) + shift) % len(game)
        if self.overlay:
            return _Mixed(game, partner, overlaid(game.graphs, partner), self.dropout, noise)
        return _Mixed(game, partner, side_by_side(game.graphs, partner, self.cross_edges, noise), self.dropout, noise)


def as_mixup(value: object) -> Mixup | None:
    """`mixup=True` stands for the default settings."""
    if isinstance(value, bool):
        return Mixup() if value else None
    if value is None or isinstance(value, Mixup):
        return value
    raise InputError(f"mixup must be True, False or a Mixup, not {value!r}.")


class _Mixed(View):
    def __init__(self, game: Game, partner: Tensor, mixture: Mixture, dropout: float, noise: Noise) -> None:
        super().__init__(game)
        graphs = mixture.graphs
        self.partner, self.mixture, self.dropout, self.mixed = partner, mixture, dropout, game.on(graphs)
        self.noise = noise.child("mixed").each(graphs.player_counts)
        self.cross, self.source = self.noise.uniform("cross"), mixture.source.clamp(min=0)

    def rehearse(self) -> Self:
        self.mixed.rehearse()
        return self

    def loss(self, mask: Tensor, step: int) -> Tensor:
        copied = mask.index_select(0, self.source).to(torch.promote_types(mask.dtype, torch.float32))
        others = torch.where(self.mixture.source < 0, self.cross, 1 - copied)
        others = others * (self.noise.uniform("dropout", step) >= self.dropout)
        mixed = torch.where(self.mixture.own, copied, others)
        return self.game.aim.loss(self.mixed(mixed > 0.5 if mask.dtype == torch.bool else mixed))

    def credit(self, losses: Tensor) -> Tensor:
        return losses.index_add(0, self.partner, losses)
