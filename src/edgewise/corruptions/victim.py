"""The model as an attacker sees it. Budgets are enforced here, and not by the attacks."""

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.corruptions.moves import Moves
from edgewise.errors import InputError
from edgewise.graph import segments

_GRID = 2**-12
"""Far above the rounding error of a logit, and far below what a useful edit changes."""


class Victim:
    """Answers queries about edited graphs, counts them, and remembers the most harmful for each graph."""

    def __init__(self, game: Game, mode: str, edits: Tensor, queries_per_edit: int) -> None:
        self._game, self.moves, self.queries_per_edit = game, Moves(game.graphs, mode), queries_per_edit
        self.move_budget = self.moves.affordable(edits)
        self.query_budget = edits * queries_per_edit * (self.move_budget > 0)
        self.queries, self.fooled = torch.zeros_like(edits), torch.zeros_like(edits, dtype=torch.bool)
        self.clean_loss = _loss(game, game.whole)
        self.best, self._best_loss = self.moves.own[:0], torch.full_like(self.clean_loss, -torch.inf)

    @property
    def open(self) -> Tensor:
        """Flags the graphs that are still under attack."""
        return ~self.fooled & (self.queries < self.query_budget)

    def ask(self, instance: Tensor, moves: Tensor, trial: Tensor) -> Tensor:
        """The attack loss of each trial: graph `instance[i]` after the moves whose `trial` is i.

        The loss is the negative margin of the clean prediction, and NaN where the model gives no number.
        """
        graphs = self._game.graphs
        queries = self.queries + instance.bincount(minlength=len(graphs))
        too_many = trial.bincount(minlength=len(instance)) > self.move_budget[instance]
        if too_many.any() or (queries > self.query_budget).any() or not self.moves.allowed(moves).all():
            raise InputError("The attack went beyond its mode, its edit budget or its query budget.")
        self.queries = queries
        loss, fooled = self.clean_loss[instance], self.fooled[instance]
        for run, game, _ in self._game.copies(instance):
            inside = (trial >= run.start) & (trial < run.stop)
            shift = _origins(game)[trial[inside] - run.start] - _origins(self._game)[instance[trial[inside]]]
            edits = Moves(game.graphs, self.moves.mode).edits(moves[inside] + shift)
            outputs = game.predictor(edits.apply(game.graphs)[0])
            loss[run], fooled[run] = _loss(game, outputs), game.aim.changed(outputs)
        self._remember(instance, moves, trial, loss.nan_to_num(-torch.inf).masked_fill(fooled, torch.inf))
        self.fooled[instance[fooled]] = True
        return loss

    def _remember(self, instance: Tensor, moves: Tensor, trial: Tensor, loss: Tensor) -> None:
        counts, order = instance.bincount(), torch.arange(len(instance), device=instance.device)
        rank = segments.ranks(loss, order, instance, counts) if len(instance) else order
        wins = (rank == 0) & (loss > self._best_loss[instance])
        self._best_loss[instance[wins]] = loss[wins]
        beaten = torch.isin(self.moves.graphs.player_batch[self.best[:, 0]], instance[wins])
        self.best = torch.cat([self.best[~beaten], moves[wins[trial]]])


def _loss(game: Game, outputs: Tensor) -> Tensor:
    """Rounded, because a model's last digits vary with the batch and would decide between equivalent moves."""
    loss = (-game.aim.margin(outputs).double() / _GRID).round() * _GRID
    return loss.masked_fill(loss.isinf(), torch.nan)


def _origins(game: Game) -> Tensor:
    """For each instance, the move made of its first player and its first node."""
    nodes = segments.starts(game.graphs.node_counts)
    return torch.stack([segments.starts(game.graphs.player_counts), nodes, nodes], 1)
