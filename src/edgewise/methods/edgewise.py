"""The default method."""

import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar, Self

import torch
from torch import Tensor

from edgewise.core import Game, Problem
from edgewise.core.verdict import Suspects
from edgewise.core.votes import Votes
from edgewise.errors import InputError
from edgewise.graph import Crops
from edgewise.parts import settings, signals
from edgewise.parts.batches import Batches, shuffled
from edgewise.parts.detector import Detector
from edgewise.parts.learned import Learned, Slots
from edgewise.parts.loop import Scorer
from edgewise.parts.method import Context, Method
from edgewise.parts.suspects import find_suspects


@dataclass(frozen=True, kw_only=True)
class Edgewise(Learned):
    """An edge's score is a weighted mean of three readings of the model, none of which is trained or sampled:

        reliance    the edge's share of |d support / d features| at its two ends
        agreement   how far the model, asked at those two nodes alone, gives the explained answer
        effect      the edge's own effect for the answer: integrated gradients, or else what deleting it costs

    Where reliance cannot be read, the size of the effect stands in. Where agreement cannot, it is left out.
    The subgraph is then searched for, starting from this ranking.

    With `background` graphs, or after `fit`, a detector also scores how unusual each edge is, and suspects are
    named. `steps`, `lr`, `hidden` and `batch_edges` are the detector's settings.
    """

    uses_gradients: ClassVar[bool] = True
    searches: ClassVar[bool] = True
    purpose: ClassVar[tuple[str, ...]] = ("features",)  # the detector learns from the graphs, and never asks the model

    reliance: float = 0.45
    agreement: float = 0.37
    effect: float = 0.18
    steps: int = 300
    lr: float = 0.01
    hidden: int = 32
    batch_edges: int = 2048
    _votes: Votes | None = field(default=None, init=False, repr=False, compare=False)
    _whole_logits: Tensor | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.non_negative(self, "reliance", "agreement", "effect")

    def needs_masks(self) -> bool:
        return True

    def path(self, problem: Problem) -> str:
        return Method.path(self, problem)

    def prepare(self, context: Context) -> Self:
        problem, learns = context.problem, self.fitted is not None or context.background_graphs is not None
        ready = copy.copy(super().prepare(context) if learns else self)
        object.__setattr__(ready, "_votes", Votes(problem))
        if ready.fitted and isinstance(problem.instances, Crops):  # a crop's rim would look unusual
            object.__setattr__(ready, "_whole_logits", ready._detect(problem.game(problem.instances.adjacency.graph)))
        return ready

    def score(self, game: Game, context: Context) -> Tensor:
        assert self._votes is not None
        reliance = signals.reliance(game)
        effect, size = signals.effects(game, reliance, context.seed)
        readings = [
            (self.reliance, size if reliance is None else reliance),
            (self.agreement, signals.agreement(game, self._votes)),
            (self.effect, effect),
        ]
        known = [(weight, values) for weight, values in readings if values is not None]
        mean = torch.stack([weight * values for weight, values in known]).sum(0) / (sum(w for w, _ in known) or 1)
        return mean.round(decimals=4)  # edges that are alike by symmetry then tie, in any chunk

    def suspects(self, game: Game, scores: Tensor, context: Context) -> Suspects | None:
        if self.fitted is None:
            return None
        graphs, instances = game.graphs, context.problem.instances
        if self._whole_logits is not None and isinstance(instances, Crops):
            logits = self._whole_logits[
                instances.adjacency.graph.player.to(graphs.device)[graphs.edge_ids[graphs.leader]]
            ]
        else:
            logits = self._detect(game)
        unusual = logits > self.fitted.scorer.get_buffer("threshold")
        return find_suspects(game, logits.sigmoid(), unusual, scores, context.seed)

    def _detect(self, game: Game) -> Tensor:
        assert self.fitted is not None
        return self.fitted.scorer.to(game.graphs.device)(game)

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        return Detector(slots, self.hidden, generator)

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        assert isinstance(scorer, Detector)
        background = batches.background
        order = shuffled(len(background.graphs), seed)
        unions = (union for _, union in background.graphs.chunks(order, self.batch_edges) if len(union.edges))
        if not (clean := [*map(background.game, islice(unions, self.steps))]):
            raise InputError("The background graphs have no edges, so they cannot show which edges are usual.")
        scorer.learn(clean, self.steps, self.lr, seed)
