"""Whether the model agrees with an explanation: what it does on the subgraph alone, and without it."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.errors import InputError
from edgewise.metrics.metric import Columns, Metric, Values
from edgewise.metrics.runs import DRAWS, Answer
from edgewise.parts import settings
from edgewise.parts.trials import Trials


def f_ns(p_s: float, p_n: float) -> float:
    """The harmonic mean of sufficiency and necessity (V-InfoR, equation 24)."""
    return 2 * p_s * p_n / (p_s + p_n) if p_s + p_n else 0.0


def _fall(game: Game, value: Tensor) -> Tensor:
    """How far the explained probability falls to `value`, or how far a regression value moves either way."""
    fall = game.aim.value(game.whole) - value
    return fall.abs() if game.task.name == "regression" else fall


@dataclass(frozen=True, kw_only=True)
class Fidelity(Metric):
    """P_S, P_N and F_NS (V-InfoR, equations 22 to 24), and fidelity, for the subgraph as a set of edges."""

    better: ClassVar[Columns] = {
        "P_S": "higher",
        "P_N": "higher",
        "F_NS": "higher",
        "fidelity+": "higher",
        "fidelity-": "lower",
        "size": None,
    }

    def measure(self, answer: Answer) -> Values:
        game, verdict = answer.game, answer.verdict
        return {
            "P_S": verdict.sufficient,
            "P_N": verdict.necessary,
            "fidelity+": _fall(game, verdict.value_removed),
            "fidelity-": _fall(game, verdict.value_kept),
            "size": game.graphs.mean(answer.chosen.float()),
        }

    def summarise(self, values: Values) -> dict[str, float]:
        means = super().summarise(values)
        return means | {"F_NS": f_ns(means["P_S"], means["P_N"])}


@dataclass(frozen=True, kw_only=True)
class RobustFidelity(Metric):
    """Fidelity on graphs that stay like the data (Towards Robust Fidelity for Evaluating Explainability of
    Graph Neural Networks, ICLR 2024).

        Fid+ = p(G) - E p(G+)     G+ loses each edge of the subgraph with probability alpha1
        Fid- = p(G) - E p(G-)     G- keeps the subgraph, and each other edge with probability alpha2

    With alpha1 = 1 and alpha2 = 0 these are plain fidelity. Departures from the authors' code: p is the
    probability of the explained class and not of the label, and regression takes the absolute change.
    """

    better: ClassVar[Columns] = {
        "robust fidelity+": "higher",
        "robust fidelity-": "lower",
        "robust fidelity gap": "higher",
    }
    alpha1: float = 0.1
    alpha2: float = 0.9
    samples: int = 50

    def __post_init__(self) -> None:
        settings.counts(self, "samples")
        for name, alpha in (("alpha1", self.alpha1), ("alpha2", self.alpha2)):
            if not (isinstance(alpha, Real) and 0 <= alpha <= 1):
                raise InputError(f"RobustFidelity: {name} must be a number from 0 to 1, not {alpha!r}.")

    def measure(self, answer: Answer) -> Values:
        run, chosen = answer.run, answer.chosen
        # The baseline's rankings share the samples out, so that together they cost as much as one method.
        trials = Trials(answer.game, self.samples if run.draw is None else -(-self.samples // DRAWS))
        noise, falls = answer.game.graphs.player_noise(run.seed).child("robust", run.draw), []
        for numbers in trials:
            chance = torch.stack([noise.uniform(number) for number in numbers.tolist()])
            masks = ~chosen | (chance >= self.alpha1), chosen | (chance < self.alpha2)
            values = (trials.game.aim.value(trials.game(trials.join(mask))) for mask in masks)
            falls.append(torch.stack([trials.split(_fall(trials.game, value), len(numbers)) for value in values]))
        plus, minus = torch.cat(falls, 1).nanmean(1)
        return dict(zip(self.better, (plus, minus, plus - minus)))
