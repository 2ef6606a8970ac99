"""What a model's outputs mean, and what it takes for a prediction to stay or to change."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Task:
    name: str
    returns: str
    target: int | None
    tolerance: float | None

    def logits(self, outputs: Tensor) -> Tensor:
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        if self.returns == "logits" or self.name == "regression":
            return outputs
        limits = torch.finfo(outputs.dtype)
        log = outputs.clamp(min=limits.tiny).log() if self.returns == "probabilities" else outputs
        return log if self.name == "multiclass" else log - (-log.expm1()).clamp(min=limits.eps / 2).log()


@dataclass(frozen=True)
class Aim:
    """Per instance, the prediction to explain. Methods take the outputs of a game, one row per instance."""

    task: Task
    column: Tensor
    """The class, or the output column, that is explained."""
    prediction: Tensor
    """The class, whether the label is on, or the regression value."""

    def __getitem__(self, index: Tensor) -> Self:
        parts: dict[str, Any] = {k: v[index] for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **parts)

    def loss(self, outputs: Tensor) -> Tensor:
        """How far the outputs are from the explained prediction."""
        raise NotImplementedError

    def margin(self, outputs: Tensor) -> Tensor:
        """Support for the explained prediction, on a scale that does not saturate."""
        raise NotImplementedError

    def support(self, outputs: Tensor) -> Tensor:
        """The number that additive scores share out: the margin of a class, or a regression value."""
        return self.margin(outputs)

    def lead(self, outputs: Tensor) -> Tensor:
        """A margin that is positive just where the model gives the explained answer."""
        return self.margin(outputs)

    def predict(self, outputs: Tensor) -> Tensor:
        """What `prediction` would be for these outputs."""
        return self.value(outputs)

    def value(self, outputs: Tensor) -> Tensor:
        """The probability of the explained class, or the regression value."""
        raise NotImplementedError

    def same(self, outputs: Tensor) -> Tensor:
        """Whether the model makes the prediction that it makes on the whole instance."""
        raise NotImplementedError

    def changed(self, outputs: Tensor) -> Tensor:
        """Whether it makes another one. An output of NaN is no prediction at all."""
        return ~self.same(outputs) & ~self.value(outputs).isnan()


@dataclass(frozen=True)
class ClassAim(Aim):
    """A one-logit output, and each label of a multi-label output, is a choice between two classes."""

    wanted: Tensor

    @classmethod
    def of(cls, task: Task, whole: Tensor) -> Self:
        logits = task.logits(whole)
        top = logits.argmax(1)
        chosen = top if task.target is None else torch.full_like(top, task.target)
        if task.name == "multiclass":
            return cls(task, chosen, top, chosen)
        column = chosen if task.name == "multilabel" else top
        on = (_pick(logits, column) > 0).long()
        wanted = chosen if task.name == "binary" and task.target is not None else on
        return cls(task, wanted if task.name == "binary" else column, on, wanted)

    def _logits(self, outputs: Tensor) -> Tensor:
        logits = self.task.logits(outputs)
        if self.task.name == "multilabel":
            logits = logits.gather(1, self.column[:, None])
        return logits if self.task.name == "multiclass" else F.pad(logits, (1, 0))

    def loss(self, outputs: Tensor) -> Tensor:
        return F.cross_entropy(self._logits(outputs), self.wanted, reduction="none")

    def margin(self, outputs: Tensor) -> Tensor:
        """The log-odds of the explained class."""
        logits = self._logits(outputs)
        return _pick(logits, self.wanted) - logits.scatter(1, self.wanted[:, None], -torch.inf).logsumexp(1)

    def lead(self, outputs: Tensor) -> Tensor:
        logits = self._logits(outputs)
        return _pick(logits, self.wanted) - logits.scatter(1, self.wanted[:, None], -torch.inf).amax(1)

    def predict(self, outputs: Tensor) -> Tensor:
        return self._logits(outputs).argmax(1)

    def value(self, outputs: Tensor) -> Tensor:
        return _pick(self._logits(outputs).softmax(1), self.wanted)

    def same(self, outputs: Tensor) -> Tensor:
        logits = self._logits(outputs)
        return (logits.argmax(1) == self.prediction) & ~logits.isnan().any(1)


@dataclass(frozen=True)
class ValueAim(Aim):
    """A regression value is the same while it stays within a tolerance.

    By default that is half of what all the edges add together: the value must stay nearer to the one for the
    whole instance than the one for the instance without edges does, by half. This needs no unit, no labels
    and no other instance.
    """

    tolerance: Tensor
    direction: Tensor

    @classmethod
    def of(cls, task: Task, whole: Tensor, edgeless: Tensor) -> Self:
        column = torch.full((len(whole),), task.target or 0, device=whole.device)
        value = _pick(task.logits(whole), column)
        added = value - _pick(task.logits(edgeless), column)
        rounding = 1e-5 * value.abs() + 1e-12
        tolerance = (added.abs() / 2).fmax(rounding) if task.tolerance is None else 0 * value + task.tolerance
        return cls(task, column, value, tolerance, 1 - 2 * (added < 0))

    def _error(self, outputs: Tensor) -> Tensor:
        return (self.value(outputs) - self.prediction) / self.tolerance

    def loss(self, outputs: Tensor) -> Tensor:
        """Squared error near the value; logarithmic far off, so that no instance swamps a shared scorer."""
        return self._error(outputs).square().log1p()

    def margin(self, outputs: Tensor) -> Tensor:
        return 1 - self._error(outputs).abs()

    def support(self, outputs: Tensor) -> Tensor:
        """The value, signed so that what the edges add together is positive."""
        return self.value(outputs) * self.direction

    def value(self, outputs: Tensor) -> Tensor:
        return _pick(self.task.logits(outputs), self.column)

    def same(self, outputs: Tensor) -> Tensor:
        return self._error(outputs).abs() <= 1


def _pick(matrix: Tensor, column: Tensor) -> Tensor:
    return matrix.gather(1, column[:, None])[:, 0]
