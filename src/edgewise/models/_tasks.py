"""The loss and the score of each kind of task. Outputs and labels have one row per example."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional

from edgewise.errors import InputError, ModelError, unknown


@dataclass(frozen=True)
class Task:
    name: str
    loss: Callable[[Tensor, Tensor], Tensor]
    metric: Callable[[Tensor, Tensor], float]
    metric_name: str
    higher_is_better: bool = True


def _cross_entropy(outputs: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(outputs, labels[:, 0].long())


def _over_known(loss: Callable[..., Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """`loss`, averaged over the cells whose label is not NaN."""

    def averaged(outputs: Tensor, labels: Tensor) -> Tensor:
        known = ~labels.isnan()
        return loss(outputs[known], labels[known].to(outputs), reduction="sum") / known.sum().clamp(min=1)

    return averaged


_squared_error = _over_known(functional.mse_loss)
_logistic_loss = _over_known(functional.binary_cross_entropy_with_logits)


def _accuracy(outputs: Tensor, labels: Tensor) -> float:
    return int((outputs.argmax(1) == labels[:, 0]).sum()) / len(labels)


def _roc_auc(outputs: Tensor, labels: Tensor) -> float:
    """The mean over the columns in which both labels occur; NaN if there is none."""
    from sklearn.metrics import roc_auc_score  # slow to import, and explaining does not need it

    areas = [
        roc_auc_score(truth[~truth.isnan()], logits[~truth.isnan()])
        for logits, truth in zip(outputs.cpu().T, labels.cpu().T)
        if (truth == 0).any() and (truth == 1).any()
    ]
    return fmean(areas) if areas else math.nan


def _rmse(outputs: Tensor, labels: Tensor) -> float:
    return math.nan if labels.isnan().all() else float(_squared_error(outputs, labels).sqrt())


TASKS = {
    task.name: task
    for task in (
        Task("multiclass", _cross_entropy, _accuracy, "accuracy"),
        Task("binary", _logistic_loss, _roc_auc, "ROC AUC"),
        Task("multilabel", _logistic_loss, _roc_auc, "ROC AUC"),
        Task("regression", _squared_error, _rmse, "RMSE", higher_is_better=False),
    )
}


def find_task(name: str | None, labels: Tensor, width: int) -> Task:
    """The task called `name`, or else the one that fits the labels and the model's `width` outputs."""
    columns = labels.size(1)
    yes_or_no = bool(((labels == 0) | (labels == 1) | labels.isnan()).all())
    if name is None:
        name = "multiclass" if columns == 1 and width > 1 else "multilabel" if yes_or_no else "regression"
        if name == "regression" and not labels.is_floating_point():
            raise InputError(
                f"y holds integers up to {int(labels.max())}, but the model has {width} output(s). Give it "
                "one output per class, or pass task='regression'."
            )
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    if name == "multiclass":
        if columns != 1 or not torch.isin(labels.float(), torch.arange(width, device=labels.device)).all():
            raise InputError(f"The model has {width} output(s), so each y must be one class from 0 to {width - 1}.")
    elif columns != width:
        raise ModelError(f"The model has {width} output(s), but y has {columns} column(s).")
    elif name != "regression" and not yes_or_no:
        raise InputError(f"For a {name} task, y must hold only 0, 1 or NaN.")
    return TASKS[name]


def trivial_score(training: Tensor, test: Tensor, task: str) -> tuple[str, float]:
    """The name of the task's score, and what one constant answer gets: the commonest class, or the mean label."""
    answer = training[:, 0].long().bincount().float() if task == "multiclass" else training.nanmean(0).nan_to_num()
    return TASKS[task].metric_name, TASKS[task].metric(answer.expand(len(test), -1), test)
