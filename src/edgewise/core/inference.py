"""Tell the task and the kind of output from the model's own pass and from the labels, or ask."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from edgewise.core.question import TASKS, Level, Question
from edgewise.core.task import Task
from edgewise.errors import InputError, ModelError

_SQUASHES = {
    **dict.fromkeys(("sigmoid", "sigmoid_", "_softmax", "softmax", "reciprocal", "exp"), "probabilities"),
    **dict.fromkeys(("log_sigmoid_forward", "_log_softmax", "log_softmax"), "log_probabilities"),
}
_ENOUGH_ROWS = 10  # fewer rows with one label each could be multi-label data by chance


class _Squashes(TorchDispatchMode):
    """Remembers the last results of sigmoid, softmax and the like. It sees inside TorchScript too."""

    def __init__(self) -> None:
        super().__init__()
        self.results: list[tuple[str, Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if kind := _SQUASHES.get(func.overloadpacket.__name__):
            self.results = [*self.results[-7:], (kind, result[0] if isinstance(result, tuple) else result)]
        return result


def infer_task(run: Callable[[], Tensor], labels: Tensor | None, level: Level, question: Question) -> Task:
    """`run` gives the outputs for some instances, and `labels` has a row per labelled instance."""
    with _Squashes() as watch:
        outputs = run()
    width, returns = outputs.size(1), question.returns or _kind_of_output(outputs, watch.results)
    name = question.task or _name(width, returns, labels, level)
    if name == "binary" and width == 2:
        name = "multiclass"
    if (name == "binary" and width > 1) or (name == "multiclass" and width == 1):
        others = "'binary' or 'regression'" if width == 1 else "'multiclass', 'multilabel' or 'regression'"
        raise InputError(f"task={name!r} does not fit a model with {width} output column(s). Pass {others}.")
    choices = 2 if name == "binary" else width
    if question.target is not None and question.target >= choices:
        raise InputError(f"target={question.target} does not exist: the {name} model has targets 0 to {choices - 1}.")
    if name == "regression" and width > 1 and question.target is None:
        raise InputError(f"The model predicts {width} values. Say which to explain: target=0 to {width - 1}.")
    if question.tolerance is not None and name != "regression":
        raise InputError(f"tolerance is for regression, and this task is {name}.")
    return Task(name, returns, question.target, question.tolerance)


def _kind_of_output(outputs: Tensor, squashed: list[tuple[str, Tensor]]) -> str:
    """Values alone cannot tell a small logit from a probability, so ask what computed them."""
    fits = {
        "probabilities": ((outputs >= 0) & (outputs <= 1)).all(),
        "log_probabilities": (outputs <= 0).all(),
    }
    for kind, result in reversed(squashed):
        if fits[kind] and result.dtype == outputs.dtype and torch.isin(outputs, result).all():
            return kind
    sums_to_one = outputs.size(1) > 1 and bool(((outputs.sum(1) - 1).abs() < 1e-5).all())
    return "probabilities" if fits["probabilities"] and sums_to_one else "logits"


def _name(width: int, returns: str, labels: Tensor | None, level: Level) -> str:
    known = torch.empty(0) if labels is None else labels[~labels.isnan()]
    two_valued = bool(((known == 0) | (known == 1)).all() or (known.abs() == 1).all())
    if width == 1 and len(known):
        return "binary" if two_valued else "regression"
    if width == 1:
        if returns != "logits" or level.name == "link":
            return "binary"
        raise ModelError(
            "The model has one output column, and the graphs have no labels (y) to show what it means. Pass "
            "task='binary' if it is the logit of a yes-or-no decision, or task='regression' if it is a value."
        )
    if labels is None or labels.size(1) != width:
        return "multiclass"
    if not bool((labels >= 0).all() and ((labels.sum(1) - 1).abs() < 1e-4).all()):
        return "multilabel" if two_valued else "regression"
    if len(labels) < _ENOUGH_ROWS:
        raise ModelError(
            f"The labels (y) could be one class out of {width}, or {width} separate labels. Pass task= one of "
            f"{', '.join(map(repr, TASKS))}."
        )
    return "multiclass"
