"""MATE (Spinelli, Scardapane and Uncini, IEEE TNNLS 2022), which the V-InfoR paper lists as MetaGNN."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core import Game, Problem, Question
from edgewise.errors import UnsupportedError
from edgewise.models._examples import call
from edgewise.parts import gates, settings
from edgewise.parts.loop import train
from edgewise.parts.objectives import Sparsity
from edgewise.parts.scorers import FreeLogits
from edgewise.parts.views import View


@dataclass(frozen=True, kw_only=True)
class MATE:
    """Train a model to be easy to explain. Before each supervised step, draw a training instance G, and

        1. fit GNNExplainer's mask m:  minimise  CE(f(G * m), prediction) + size_weight * sum(m)
                                                 + entropy_weight * mean(H(m))
        2. hold m, and take `adapt_steps` Adam steps on that loss with respect to the model's weights.

    The supervised step starts from the adapted weights, as in the authors' code, with its gradient clipped.

    Departures from that code: instances come from the training set and not from the known motifs; masks start
    flat, and are fitted `masks_at_once` steps at a time; both parts run in eval mode; and `adapt_lr` follows
    the trainer's schedule, so that it does not move the weights after the supervised steps have died down.
    """

    mask_steps: int = 30
    mask_lr: float = 0.03
    size_weight: float = 0.005
    entropy_weight: float = 0.5
    adapt_steps: int = 3
    adapt_lr: float = 1e-4
    max_norm: float = 2.0
    """Of the supervised gradient."""
    masks_at_once: int = 16
    """With 1, each mask is fitted to the current weights, which is several times slower."""

    def __post_init__(self) -> None:
        settings.counts(self, "mask_steps", "adapt_steps", "masks_at_once")
        settings.positive(self, "mask_lr", "adapt_lr", "max_norm")
        settings.non_negative(self, "size_weight", "entropy_weight")


class Adapter:
    """Takes MATE's steps on a game's private copy of the model, and hands the weights back."""

    def __init__(self, mate: MATE, model: nn.Module, graphs: Any, nodes: Tensor | None, task: str, width: int) -> None:
        if task == "regression" and width > 1:
            raise UnsupportedError(f"MATE explains one value, but this regression model predicts {width}.")
        task = "multilabel" if task == "binary" else task  # the trainer's binary tasks may have several columns
        self.mate, self.model = mate, model
        self.problem = Problem(model, graphs, Question(task=task, returns="logits", forward=_forward), nodes)
        if obstacle := self.problem.probe_masks():
            raise UnsupportedError(
                f"MATE needs gradients, but soft edge masks do not agree with real deletion at {obstacle}. Train "
                "without it, or teach edgewise the layer with register_mask_rule."
            )
        self.twin = self.problem.predictor.model
        self.pairs = [pair for pair in zip(model.parameters(), self.twin.parameters()) if pair[0].requires_grad]
        self.optimiser = torch.optim.Adam([copy for _, copy in self.pairs], mate.adapt_lr, fused=True)
        self.explained = self._explained()

    def step(self, pace: float) -> None:
        """Adapt the model to one explanation, at `pace` times the rate."""
        with torch.no_grad():
            for copy, own in zip(_state(self.twin), _state(self.model)):
                copy.copy_(own)
        game, mask = next(self.explained)
        aim, self.optimiser.param_groups[0]["lr"] = game.aim, pace * self.mate.adapt_lr
        self.twin.requires_grad_(True)
        for _ in range(self.mate.adapt_steps):  # the mask's penalties do not depend on the weights
            aim.loss(game(mask)).sum().backward()
            self.optimiser.step()
            self.twin.zero_grad()
        self.twin.requires_grad_(False)
        with torch.no_grad():
            for own, copy in self.pairs:
                own.copy_(copy)

    def _explained(self) -> Iterator[tuple[Game, Tensor]]:
        """Random instances without end, each alone in a new game, with its mask."""
        mate, penalty = self.mate, Sparsity(self.mate.size_weight, self.mate.entropy_weight)
        while True:
            drawn = torch.randint(len(self.problem), (mate.masks_at_once,)).tolist()  # the trainer seeds this
            for _, game in self.problem.games(drawn):
                graphs, scorer = game.graphs, FreeLogits(torch.zeros(game.players, device=game.graphs.device))
                if game.players:
                    train(scorer, repeat(View(game), mate.mask_steps), gates.sigmoid, penalty, mate.mask_lr, seed=0)
                masks = scorer.logits.detach().sigmoid().split(graphs.player_counts.tolist())
                for instance, mask in zip(torch.arange(len(game), device=graphs.device)[:, None], masks):
                    yield game.on(graphs.take(instance)), mask


def _forward(model: nn.Module, data: Any) -> Tensor:
    return call(model, data.x, data.edge_index, data.edge_attr, data.batch)


def _state(model: nn.Module) -> Iterator[Tensor]:
    return chain(model.parameters(), model.buffers())
