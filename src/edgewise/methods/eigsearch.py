"""EiG-Search (Lu, Liu, Mills, He and Niu, ICML 2024)."""

import copy
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.graph import segments
from edgewise.parts import settings
from edgewise.parts.limits import refuse_large
from edgewise.parts.method import Context, Method, share_of
from edgewise.parts.signals import occlusion

_SMALLEST = 2


@dataclass(frozen=True, kw_only=True)
class EiGSearch(Method):
    """Rank the edges by what deleting each one alone costs, then choose how many of the best to keep:

        score(e) = support(G) - support(G without e)
        size     = the k from 2 to (1 - sparsity) |E| with the largest  p(S_k alone) - p(G without S_k)

    where S_k is the k best edges. The difference is Fidelity+ less Fidelity-. A budget replaces the search.

    Departures from the paper: the support is log-odds and not a log-probability, which ranks alike and does
    not saturate; nodes and links are searched as graphs are; and `drop_isolated` decides, in both phases,
    whether nodes left without an edge stay. For regression, p is 1 / (1 + squared error), in units of the tolerance.
    """

    sparsity: float = 0.7
    max_edges: int = 5000
    """Cost grows with the square of an instance's edges, so larger ones are refused."""
    _seed: int = field(default=0, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        settings.shares(self, "sparsity", zero=True)
        settings.counts(self, "max_edges")

    def prepare(self, context: Context) -> Self:
        refuse_large(context.problem, self.max_edges, self.name)
        ready = copy.copy(self)  # the search must break ties as the final subgraph will
        object.__setattr__(ready, "_seed", context.seed)
        return ready

    def score(self, game: Game, context: Context) -> Tensor:
        return occlusion(game, torch.arange(game.players, device=game.graphs.device))

    def size(self, game: Game, scores: Tensor) -> Tensor:
        graphs = game.graphs
        least = graphs.player_counts.clamp(max=_SMALLEST)
        choices = (share_of(game, 1 - self.sparsity) - least).clamp(min=0) + 1
        instance, extra = segments.expand(choices)
        ranks, merits = graphs.ranks(scores, self._seed), scores.new_empty(len(instance))
        for run, copies, players in game.copies(instance):
            best = ranks[players] < (least[instance[run]] + extra[run])[copies.graphs.player_batch]
            kept, removed = (copies.aim.loss(copies(mask)).neg().exp() for mask in (best, ~best))
            merits[run] = (kept - removed).nan_to_num(-torch.inf)
        return least + extra[segments.ranks(merits, extra, instance, choices) == 0]
